#!/bin/sh
# Usage: tls.sh CERTIFICATES COMMAND...
# Runs a command whose Dask connections must be encrypted, and accept only holders of these certificates.
set -eu
folder=$(cd -- "${1:?name the folder of certificates}" && pwd)
shift
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$folder/authority.pem"
for role in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$folder/member.pem"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$folder/member.key"
done
exec "$@"
