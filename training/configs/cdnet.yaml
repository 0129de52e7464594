# Fine-tunes the shipped network on CDnet 2014. Give --data.source.root, or set LRMOD_DATA.
validate_first: true
model:
  weights: ring-prox
  frozen: [loop, head]
  prox_learning_rate: 0.00003
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 2
data:
  class_path: torch_lrmod.training.data.Patches
  init_args:
    side: 96
    per_clip: 9
    fresh: 60
    steps: 200
    batch_size: 16
    replay: 0.5
    source:
      class_path: torch_lrmod.training.data.CDnet
      init_args:
        root: $LRMOD_DATA/cdnet
        sampling: {length: 54, size: [200, 240], scale: [0.6, 1.2], paste: 0.3}
