# Fine-tunes the shipped network on NUDT-MIRSDT. Give --data.source.root, or set LRMOD_DATA.
validate_first: true
model:
  weights: cur-prox
  frozen: [loop, head]
  prox_learning_rate: 0.0002
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 2
data:
  class_path: torch_lrmod.training.data.Patches
  init_args:
    side: 32
    per_clip: 64
    fresh: 40
    steps: 500
    batch_size: 48
    carry: 0
    replay: 0.3
    source:
      class_path: torch_lrmod.training.data.NUDTMIRSDT
      init_args:
        root: $LRMOD_DATA/NUDT-MIRSDT
        sampling: {length: 100, size: [256, 320]}
