#!/bin/sh
# Usage: scheduler.sh CERTIFICATES HOST[:PORT] [options of `dask scheduler`]
# HOST is this machine's address on the cluster's network. The dashboard has no password, so it stays on loopback.
set -eu
certificates=${1:?name the folder of certificates} address=${2:?give the address to listen on}
shift 2
exec "$(dirname "$0")/tls.sh" "$certificates" \
    dask scheduler --protocol tls --host "$address" --dashboard-address 127.0.0.1:8787 \
    --preload dynbg_batch.pipeline.tls "$@"
