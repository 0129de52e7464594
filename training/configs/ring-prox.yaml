# The recipe of the shipped `ring-prox`. LRMOD_DATA is a folder that holds cdnet/, ucsd/, sbi/,
# davis/ and backgrounds/ (videos in which nothing is foreground).
# Besides the usual validation videos, a few more are withheld, to choose by.
model:
  network:
    class_path: torch_lrmod.unrolled.TensorRingTVNet
    init_args: {stages: 3, gate_width: 0.1, prox: true}
  loss: # with less smoothing, a false alarm in an empty patch outweighs missing half a person
    class_path: torch_lrmod.training.losses.ObjectLoss
    init_args: {smoothing: 500}
  learning_rate: 0.008
  prox_learning_rate: 0.0007
  weight_decay: 0.2 # with less, the kernels grow until the deepest level dies
  stage_weight: 0.5
  muon: true
trainer:
  max_epochs: 40
  limit_val_batches: 0
  log_every_n_steps: 100
  precision: bf16-mixed # on a CPU without bfloat16, 32-true is faster
data:
  class_path: torch_lrmod.training.data.Patches
  init_args:
    side: 96
    per_clip: 12
    fresh: 150
    keep: 11
    steps: 800
    whole: 4
    batch_size: 16
    carry: 0.7
    source:
      class_path: torch_lrmod.training.data.Mixture
      init_args:
        shares: [14, 1]
        parts:
          - class_path: torch_lrmod.training.data.Simulated
            init_args:
              sampling: {length: 54, size: [128, 160]}
              real: 0.36
              paste: 0.45
              linger: 0.3
              simulator:
                task: objects
                noise: [0.002, 0.025]
                speed: [0.15, 6]
                stopping: 0.33
                late: 0.5
                pan: 0.17
                jitter: 0.18
                water: 0.22
                filmed: 0.14
                foliage: 0.18
                clouds: 0.12
                smoke: 0.06
                snow: 0.07
                lamps: 0.2
                dusk: 0.11
                fog: 0.06
                thermal: 0.12
                fixed_pattern: 0.12
                impulses: 0.02
                material:
                  class_path: torch_lrmod.training.data.RealMaterial
                  init_args:
                    stills:
                      - &davis
                        class_path: torch_lrmod.training.data.DAVIS
                        init_args:
                          root: $LRMOD_DATA/davis
                          val: [car-shadow, dog, kite-walk, rollerblade]
                          sampling: {length: 40, size: [200, 280], scale: [0.45, 1], in_memory: true}
                      - &cdnet
                        class_path: torch_lrmod.training.data.CDnet
                        init_args:
                          root: $LRMOD_DATA/cdnet
                          sampling: {length: 54, size: [200, 240], scale: [0.4, 1.3], in_memory: true}
                      - &sbi
                        class_path: torch_lrmod.training.data.SBI
                        init_args:
                          root: $LRMOD_DATA/sbi
                          val: [Board, IBMtest2]
                          sampling: {length: 54, size: [200, 240], scale: [0.4, 1.3], in_memory: true}
                      - &ucsd
                        class_path: torch_lrmod.training.data.UCSD
                        init_args:
                          root: $LRMOD_DATA/ucsd
                          val: [boats, jump, ocean, peds, skiing]
                          sampling: {length: 44, size: [200, 260], scale: [0.55, 1.4], in_memory: true}
                    clips:
                      - class_path: torch_lrmod.training.data.OwnFootage
                        init_args: {root: $LRMOD_DATA/backgrounds, task: objects}
                    things: [*davis]
              footage:
                class_path: torch_lrmod.training.data.Mixture
                init_args:
                  shares: [3.6, 2.2, 2, 2]
                  parts: [*davis, *cdnet, *sbi, *ucsd]
          - class_path: torch_lrmod.training.data.Simulated # a sensor at night
            init_args:
              sampling: {length: 54, size: [128, 160]}
              simulator:
                {task: objects, count: [0, 2], noise: [0.025, 0.3], compression: 0.2, dusk: 0}
