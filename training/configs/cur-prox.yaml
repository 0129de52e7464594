# A network with a prox, from scratch. LRMOD_DATA is a folder that holds drone/, daub/,
# davis/, cdnet/ and stills/ (IRSTD-1k).
# Besides the usual validation videos, a few more are withheld, to choose by.
model:
  network:
    class_path: torch_lrmod.unrolled.RobustCURNet
    init_args: {stages: 2, prox: true}
  learning_rate: 0.004
  prox_learning_rate: 0.0015
  weight_decay: 0.1
  stage_weight: 0.3
  muon: true
trainer:
  max_epochs: 40
  limit_val_batches: 0
  log_every_n_steps: 100
  precision: bf16-mixed # on a CPU without bfloat16, 32-true is faster
data:
  class_path: torch_lrmod.training.data.Patches
  init_args:
    side: 32
    per_clip: 64
    fresh: 100
    keep: 8
    steps: 1300
    whole: 5
    batch_size: 48
    carry: 0.2
    source:
      class_path: torch_lrmod.training.data.Mixture
      init_args:
        shares: [4.2, 1, 0.9]
        parts:
          - class_path: torch_lrmod.training.data.Simulated
            init_args:
              sampling: {length: 64, size: [112, 128]}
              real: 0.45
              paste: 0.45
              simulator:
                task: targets
                snr: [1.5, 80]
                impulses: 0.03
                pan: 0.35
                foliage: 0.22
                compression: 0.35
                h264: 0.75
                blank: 0.14
                hard: 0.3
                resolved: 0.25
                swarm: 0.12
                lamps: 0.15
                fog: 0
                dusk: 0
                material:
                  class_path: torch_lrmod.training.data.RealMaterial
                  init_args:
                    stills:
                      - &irstd
                        class_path: torch_lrmod.training.data.IRSTD1k
                        init_args: {root: $LRMOD_DATA/stills}
                      - &daub
                        class_path: torch_lrmod.training.data.DAUB
                        init_args:
                          root: $LRMOD_DATA/daub
                          sampling: {length: 60, size: [208, 208], in_memory: true}
                      - &scenery
                        class_path: torch_lrmod.training.data.Mixture
                        init_args:
                          shares: [4, 1]
                          parts:
                            - class_path: torch_lrmod.training.data.DAVIS
                              init_args:
                                root: $LRMOD_DATA/davis
                                sampling: {length: 48, size: [144, 176], scale: [0.6, 1], in_memory: true}
                            - class_path: torch_lrmod.training.data.CDnet
                              init_args:
                                root: $LRMOD_DATA/cdnet
                                val: [office, pedestrians, traffic, canoe] # a glint is like a target
                                sampling: {length: 48, size: [144, 176], scale: [0.6, 1], in_memory: true}
                    things: [*irstd]
              footage:
                class_path: torch_lrmod.training.data.Mixture
                init_args:
                  shares: [3, 1.5, 2.5]
                  parts:
                    - class_path: torch_lrmod.training.data.Drone
                      init_args:
                        root: $LRMOD_DATA/drone
                        sampling: {length: 64, size: [224, 256], in_memory: true}
                        val:
                          [
                            IR_AIRPLANE_019, IR_AIRPLANE_040, IR_AIRPLANE_044, IR_AIRPLANE_050,
                            IR_BIRD_002, IR_BIRD_014, IR_BIRD_018, IR_DRONE_021, IR_DRONE_059,
                            IR_HELICOPTER_032,
                            IR_AIRPLANE_035, IR_BIRD_007, IR_BIRD_049, IR_HELICOPTER_049,
                          ]
                    - *daub
                    - class_path: torch_lrmod.training.data.Clutter
                      init_args: {source: *scenery}
          - class_path: torch_lrmod.training.data.DimTargets
            init_args: {scenes: 0, sampling: {length: 112, size: [96, 112]}}
          # A codec leaves blotches of a flat sky's noise, and little else to measure them by.
          - class_path: torch_lrmod.training.data.Simulated
            init_args:
              sampling: {length: 100, size: [80, 96]}
              simulator:
                task: targets
                count: [0, 1]
                snr: [7, 80]
                noise: [0.005, 0.02]
                blank: 1
                compression: 1
                h264: 0.95
                pan: 0.1
                jitter: 0.1
                foliage: 0
                clouds: 0.1
                gain: 0.15
                fixed_pattern: 0.1
                defects: 0.05
                impulses: 0
                lamps: 0.05
                fog: 0
                dusk: 0
