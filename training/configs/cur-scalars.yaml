# The scalars alone. LRMOD_DATA is a folder that holds drone/ and daub/.
model:
  network:
    class_path: torch_lrmod.unrolled.RobustCURNet
    init_args: {stages: 1}
  loss:
    class_path: torch_lrmod.training.losses.TargetLoss
    init_args: {alarm_weight: 0.05, outline_weight: 0.005}
  learning_rate: 0.005
trainer:
  max_epochs: 4
  accumulate_grad_batches: 2
  check_val_every_n_epoch: 4
data:
  class_path: torch_lrmod.training.data.Mixture
  init_args:
    sampling: {batch_size: 1, clips: 50}
    shares: [3, 6, 1]
    parts:
      - class_path: torch_lrmod.training.data.Simulated
        init_args:
          simulator: {task: targets, snr: [4, 40], impulses: 0}
          sampling: {length: 48, size: [160, 160]}
      - class_path: torch_lrmod.training.data.Drone
        init_args: {root: $LRMOD_DATA/drone, sampling: &real {length: 60, size: [256, 256]}}
      - class_path: torch_lrmod.training.data.DAUB
        init_args: {root: $LRMOD_DATA/daub, sampling: *real}
