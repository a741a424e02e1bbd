#!/bin/sh
# usage: on_one_gpu.sh RANKS PROGRAM [ARGUMENT...]
# Runs a process for each rank on one GPU, with a new file for NCCL's id as the last argument. Fails if any rank does.
set -u

ranks=$1
shift
folder=$(mktemp -d) || exit 1
trap 'rm -r "$folder"' EXIT

# NCCL refuses two ranks of one host on one GPU, so each has a host id of its own. They talk over loopback alone.
export WORLD_SIZE="$ranks" LOCAL_RANK=0 NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket NCCL_NET_PLUGIN=none NCCL_IB_DISABLE=1 \
  NCCL_RAS_ENABLE=0 NCCL_DEBUG="${NCCL_DEBUG:-WARN}"
unset NCCL_COMM_ID
processes=
for rank in $(seq 0 $((ranks - 1))); do
  RANK=$rank NCCL_HOSTID=llmkit-rank-$rank timeout -k 5 80 "$@" "$folder/nccl.id" &
  processes="$processes $!"
done

status=0
for process in $processes; do
  wait "$process" || status=$?
done
exit $status
