# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: null
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_checkpointing: null
  enable_progress_bar: false
  enable_model_summary: null
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: lrmod-runs
  enable_autolog_hparams: true
  model_registry: null
model:
  network:
    class_path: torch_lrmod.unrolled.TensorRingTVNet
    init_args:
      stages: 2
      tied: false
      prox: false
      restraint: 0.0
      gate_width: 0.1
      caution: 0.0
      ranks: null
      tolerance: null
      threshold: 2.64
      smoothness: 0.8
      align: auto
      hold: 1800
      window: 100
      features: false
  weights: null
  loss:
    class_path: torch_lrmod.training.losses.ObjectLoss
    init_args:
      entropy_weight: 0.3
      smoothing: 50.0
  frozen: []
  learning_rate: 0.02
  prox_learning_rate: 0.002
  weight_decay: 0.02
  stage_weight: 0.0
  epochs_per_stage: 0
  checkpointing: false
data:
  class_path: torch_lrmod.training.data.Simulated
  init_args:
    simulator:
      task: objects
      backgrounds: []
      count:
      - 1
      - 4
      snr:
      - 1.0
      - 40.0
      width:
      - 0.45
      - 4.0
      radius:
      - 0.08
      - 0.3
      speed:
      - 1.0
      - 5.0
      noise:
      - 0.002
      - 0.04
      shake:
      - 0.3
      - 5.0
      dark: 0.35
      stopping: 0.3
      crowd: 0.12
      pan: 0.25
      jitter: 0.3
      water: 0.35
      foliage: 0.3
      clouds: 0.25
      smoke: 0.12
      snow: 0.12
      gain: 0.4
      fixed_pattern: 0.4
      defects: 0.35
      noiseless: 0.03
      impulses: 0.08
      compression: 0.5
    sampling:
      length: 8
      size:
      - 32
      - 32
      batch_size: 2
      clips: 4
      augment: true
      paste: 0.0
      workers: null
    scenes: 2
checkpoint:
  dirpath: null
  filename: null
  monitor: null
  verbose: false
  save_last: null
  save_top_k: -1
  save_on_exception: false
  save_weights_only: false
  mode: min
  auto_insert_metric_name: true
  every_n_train_steps: null
  train_time_interval: null
  every_n_epochs: null
  save_on_train_epoch_end: true
  enable_version_counter: true
resume: null
validate_first: false
