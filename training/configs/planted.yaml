# Learns a cutoff, a step size and a decay for each stage of robust PCA. It needs no data.
validate_first: true
model:
  network:
    class_path: torch_lrmod.unrolled.RobustPCANet
    init_args: {rank: 3, stages: 10}
  learning_rate: 0.03
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 8
data:
  class_path: torch_lrmod.training.data.PlantedProblems
  init_args: {shape: [100, 100], rank: 3, outliers: 0.2}
