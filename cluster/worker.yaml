# Dask's settings for workers. worker.sh and slurm.py pass this file in DASK_CONFIG.
distributed:
  nanny:
    pre-spawn-environ:
      # By default Dask has malloc return memory at once, and touching it afresh costs as much as modelling it.
      MALLOC_TRIM_THRESHOLD_: 268435456
      MALLOC_MMAP_THRESHOLD_: 33554432
      MALLOC_ARENA_MAX: 1
  worker:
    profile:
      enabled: false
