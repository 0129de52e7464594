"""What only a prox of format 1 needs: its networks, its cues of objects, and its blend."""
