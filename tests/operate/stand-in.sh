#!/usr/bin/env bash
# Stands in for sfctl. The cluster is files in the current folder: `service-HEX` has a service's partitions and
# `GUID` a partition's replicas, as sfctl prints them. A move takes one look to finish, and is logged in `moves`.
# If there is a file `refuse-N`, move number N fails once, with that file's text.
set -eu
printf '%s\0' "$@" >>calls
echo >>calls
command="$1 $2" from='' to='' service='' partition='' ignores=''
shift 2
while (($#)); do
    case $1 in
    --partition-id=*) partition=${1#*=} ;;
    --service-id=*) service=service-$(printf %s "${1#*=}" | od -An -v -tx1 | tr -d ' \n') ;;
    --current-node-name=*) from=${1#*=} ;;
    --node-name=* | --new-node-name=*) to=${1#*=} ;;
    --ignore-constraints) ignores=' ignoring' ;;
    --output | --query) shift ;;
    *) exit 2 ;;
    esac
    shift
done
case $command in
'partition list') exec cat "$service" ;;
'replica list')
    cat "$partition"
    if [[ -e $partition.next ]]; then mv "$partition.next" "$partition"; fi
    exit
    ;;
'partition move-primary-replica') moved=Primary ;;
'partition move-secondary-replica') moved=ActiveSecondary ;;
'partition move-instance') moved=None && grep -q "$partition" "$service" ;;
*) exit 2 ;;
esac
refusal=refuse-$(($(wc -l <moves) + 1))
if [[ -e $refusal ]]; then cat "$refusal" >&2 && rm "$refusal" && exit 1; fi
swaps='' found=''
while IFS=$'\t' read -r _ role node; do
    if [[ $node == "$to" && $moved == Primary && $role != Primary ]]; then
        swaps=yes
    elif [[ $node == "$to" && $moved != None ]]; then
        echo AlreadyReplica >&2 && exit 1
    fi
done <"$partition"
while IFS=$'\t' read -r status role node; do
    if [[ -n $swaps ]]; then
        if [[ $node == "$to" ]]; then role=Primary found=yes; else role=ActiveSecondary; fi
    elif [[ -z $found && $role == "$moved" && ($moved == Primary || $node == "$from") ]]; then
        node=$to found=yes
    fi
    printf '%s\t%s\t%s\n' "$status" "$role" "$node"
done <"$partition" >"$partition.next"
[[ -n $found ]]
printf 'InBuild\tIdleSecondary\t%s\n' "$to" >>"$partition"
echo "${command#* }$ignores" >>moves
