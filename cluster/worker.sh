#!/bin/sh
# Usage: worker.sh CERTIFICATES tls://SCHEDULER:8786 [options of `dask worker`]
# Starts one single-threaded worker for each core. Each gets a nanny, which starts it again if a decoder crashes.
set -eu
certificates=${1:?name the folder of certificates} scheduler=${2:?give the address of the scheduler}
shift 2
export DASK_CONFIG="${DASK_CONFIG:-$(dirname "$0")/worker.yaml}"
exec "$(dirname "$0")/tls.sh" "$certificates" \
    dask worker "$scheduler" --nworkers "$(getconf _NPROCESSORS_ONLN)" --nthreads 1 \
    --preload dynbg_batch.pipeline.tls --preload-nanny dynbg_batch.pipeline.tls \
    --no-dashboard --dashboard-address 127.0.0.1:0 "$@"
