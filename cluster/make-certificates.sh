#!/bin/sh
# Usage: make-certificates.sh FOLDER
# Makes a private authority, and the certificate that the scheduler, the workers and the job show to each other.
# Whoever holds member.key can run code on the cluster. The authority's key is discarded: to revoke, make a new set.
set -eu
umask 077
mkdir -- "${1:?name a new folder for the certificates}"
cd -- "$1"
new_key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"

openssl req -x509 $new_key -days 1825 -subj "/CN=dynbg authority" -keyout authority.key -out authority.pem \
    -addext "keyUsage=critical,keyCertSign"
openssl req $new_key -subj "/CN=dynbg member" -keyout member.key -out member.csr
printf '%s\n' basicConstraints=CA:FALSE keyUsage=digitalSignature extendedKeyUsage=serverAuth,clientAuth \
    authorityKeyIdentifier=keyid > member.ext
openssl x509 -req -in member.csr -CA authority.pem -CAkey authority.key -set_serial 1 -days 1825 \
    -extfile member.ext -out member.pem
rm authority.key member.csr member.ext
