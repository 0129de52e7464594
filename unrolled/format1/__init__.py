"""What only a prox of format 1 needs: its cues, its tiles, and its blend with the classic score."""
