# The scalars alone. LRMOD_DATA is a folder that holds cdnet/, ucsd/ and sbi/.
model:
  network:
    class_path: torch_lrmod.unrolled.TensorRingTVNet
    init_args: {stages: 3, gate_width: 0.1}
  learning_rate: 0.015
  stage_weight: 0.7
trainer:
  max_epochs: 4
  accumulate_grad_batches: 2
  check_val_every_n_epoch: 4
data:
  class_path: torch_lrmod.training.data.Mixture
  init_args:
    sampling: {batch_size: 1, clips: 100}
    shares: [4, 2, 3, 1]
    parts:
      - class_path: torch_lrmod.training.data.Simulated
        init_args:
          simulator: {task: objects}
          sampling: {length: 40, size: [128, 160]}
      - class_path: torch_lrmod.training.data.CDnet
        init_args: {root: $LRMOD_DATA/cdnet, sampling: &real {length: 40, size: [200, 240]}}
      - class_path: torch_lrmod.training.data.UCSD
        init_args: {root: $LRMOD_DATA/ucsd, sampling: *real}
      - class_path: torch_lrmod.training.data.SBI
        init_args: {root: $LRMOD_DATA/sbi, sampling: *real}
