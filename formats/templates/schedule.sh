#!/usr/bin/env bash
# Carries out a Quorate schedule with sfctl. Connect first, with `sfctl cluster select`.
#
#   bash SCRIPT            prints the steps, and calls nothing
#   bash SCRIPT --apply    runs them; after a failure or Ctrl-C, run it again to carry on
#
# QUORATE_TIMEOUT is the longest wait for one wave (3600 s); QUORATE_POLL is the pause between looks (5 s).
# The script only moves replicas and roles. Service Fabric itself builds and drops replicas.
{% raw %}
set -euf -o pipefail
timeout=${QUORATE_TIMEOUT:-3600} poll=${QUORATE_POLL:-5} names=() steps=0 partitions=0

fail() {
    printf 'error: %s\n' "$1" >&2
    exit 1
}

# partition NUMBER SERVICE ID PARTITIONS KIND STATE NODE...
# A state has a place for each NODE: P primary, S secondary or instance, - none, ? any.
partition() {
    local p=$1
    service[p]=$2 id[p]=$3 siblings[p]=$4 kind[p]=$5 state[p]=$6 states[p]=$6 guid[p]='' latest[p]=''
    shift 6
    first_name[p]=${#names[@]} name_count[p]=$# partitions=$((p + 1))
    names+=("$@")
}

# step WAVE ACTION PARTITION FROM TO STATE-AFTER MARKS WITNESS
step() {
    local s=$steps p=$3
    wave[s]=$1 action[s]=$2 owner[s]=$p from[s]=$4 to[s]=$5 before[s]=${state[p]} after[s]=$6 marks[s]=$7
    witness[s]=$8 next[s]='' sent[s]='' state[p]=$6 states[p]+=" $6" steps=$((s + 1))
    if [[ -n ${latest[p]} ]]; then next[latest[p]]=$s; fi
    latest[p]=$s
}

describe() {
    local p=${owner[$1]}
    printf '%s %q partition %q' "${action[$1]}" "${service[p]}" "${id[p]}"
    if [[ -n ${from[$1]} ]]; then printf ' from %q' "${from[$1]}"; fi
    if [[ -n ${to[$1]} ]]; then printf ' to %q' "${to[$1]}"; fi
    if [[ -n ${marks[$1]} ]]; then printf ' (%s)' "${marks[$1]}"; fi
}

service_id() {
    service_id=${service[$1]#fabric:/}
    service_id=${service_id//\//$'\x7e'}
}

# Finds a partition's GUID: the plan's id is that, a name, or a position in the order of the keys.
resolve() {
    local p=$1 rows row key name position=0 where
    if [[ ${id[p]} =~ ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$ ]]; then
        guid[p]=${id[p]}
        return
    fi
    service_id "$p"
    printf -v where '%q' "${service[p]}"
    rows=$(sfctl partition list "--service-id=$service_id" --output tsv \
        --query 'items[].partitionInformation.[id, lowKey, name]' | tr -d '\r' | sort -k2,2n) ||
        fail "cannot list the partitions of $where; if it is new, create it first"
    while IFS=$'\t' read -r row key name; do
        if [[ $name == "${id[p]}" || ($name == None && ${id[p]} == "$position") ]]; then guid[p]=$row; fi
        if [[ ${siblings[p]} == 1 && $key == None && $name == None ]]; then guid[p]=$row; fi
        position=$((position + 1))
    done <<<"$rows"
    [[ -n ${guid[p]} && $position == "${siblings[p]}" ]] || fail "$where is not partitioned as in the plan"
}

# Sets `seen` to a partition's real state, `busy` if a replica is being built, and `stray` to one on another node.
look() {
    local p=$1 rows status role node slot places=()
    rows=$(sfctl replica list "--partition-id=${guid[p]}" --output tsv \
        --query 'items[].[replicaStatus, replicaRole, nodeName]') || fail "cannot list the replicas of ${guid[p]}"
    for ((slot = 0; slot < name_count[p]; slot++)); do places[slot]=-; done
    busy='' stray='' stray_role=''
    while IFS=$'\t' read -r status role node; do
        if [[ $status == InBuild ]]; then busy=yes; fi
        if [[ $status != Ready ]]; then continue; fi
        node=${node%$'\r'}
        if [[ $role == Primary ]]; then role=P; else role=S; fi
        for ((slot = 0; slot < name_count[p]; slot++)); do
            if [[ ${places[slot]} == - && ${names[first_name[p] + slot]} == "$node" ]]; then
                places[slot]=$role
                continue 2
            fi
        done
        stray=$node stray_role=$role
    done <<<"$rows"
    printf -v seen '%s' "${places[@]}"
}

# shellcheck disable=SC2053 # A state is a pattern.
is() { [[ $seen == $1 ]]; }

# Whether the partition that was last looked at is past step $1.
is_past() {
    local s=$1
    while [[ -n $s ]]; do
        if is "${after[s]}"; then return 0; fi
        s=${next[s]}
    done
    return 1
}

# Sets `role` to what partition $1, as last seen, has on node $2.
role_on() {
    local slot
    role=-
    for ((slot = 0; slot < name_count[$1]; slot++)); do
        if [[ ${names[first_name[$1] + slot]} == "$2" ]]; then role=${seen:slot:1}; fi
        if [[ $role != - && ${kind[$1]} == stateful ]]; then return; fi
    done
}

stale() {
    local p=$1 slot message
    printf -v message '%q partition %q is not where the plan saw it:' "${service[p]}" "${id[p]}"
    for ((slot = 0; slot < name_count[p]; slot++)); do
        printf -v message '%s %q=%s' "$message" "${names[first_name[p] + slot]}" "${seen:slot:1}"
    done
    fail "$message, and $2 was expected. Capture the cluster and plan again."
}

# send STEP ROLE FROM: moves a replica or the primary role to the step's node, once for each state seen.
send() {
    local s=$1 p=${owner[$1]} command reply
    if [[ ${sent[s]} == "$seen" ]]; then return; fi
    if [[ $2 == P ]]; then
        command=(move-primary-replica "--node-name=${to[s]}")
    elif [[ ${kind[p]} == stateful ]]; then
        command=(move-secondary-replica "--current-node-name=$3" "--new-node-name=${to[s]}")
    else
        service_id "$p"
        command=(move-instance "--service-id=$service_id" "--current-node-name=$3" "--new-node-name=${to[s]}")
    fi
    if [[ ${marks[s]} == *ignore-constraints* ]]; then command+=(--ignore-constraints); fi
    if reply=$(sfctl partition "${command[@]}" "--partition-id=${guid[p]}" 2>&1); then
        sent[s]=$seen
        printf '  %s\n' "$(describe "$s")"
    elif [[ $reply != *LOADBALANCER_NOT_READY* && $reply != *'Resource Manager is currently busy'* ]]; then
        fail "$(describe "$s"): $reply"
    fi
}

# Takes step $1 further, and empties `waiting` once it is done.
advance() {
    local s=$1 p=${owner[$1]}
    waiting=''
    if [[ -n ${witness[s]} ]]; then
        look "${owner[witness[s]]}"
        if is_past "${witness[s]}"; then return; fi
    fi
    look "$p"
    if is "${after[s]}"; then return; fi
    if ! is "${before[s]}" && is_past "$s"; then return; fi
    waiting=yes
    if [[ -n $busy ]]; then return; fi
    if ! is "${before[s]}"; then
        if [[ -z ${sent[s]} ]]; then stale "$p" "${before[s]}"; fi
        return
    fi
    case ${action[s]} in
    swap) send "$s" P ;;
    move)
        role_on "$p" "${from[s]}"
        send "$s" "$role" "${from[s]}"
        ;;
    add)
        role_on "$p" "${to[s]}"
        if [[ $role == - && -n $stray ]]; then send "$s" "$stray_role" "$stray"; fi
        if [[ $role == S && ${kind[p]} == stateful ]]; then send "$s" P; fi
        ;;
    esac
}

run_wave() {
    local open=("$@") left s deadline=$((SECONDS + timeout))
    while :; do
        left=()
        for s in "${open[@]}"; do
            advance "$s"
            if [[ -n $waiting ]]; then left+=("$s"); fi
        done
        if ((${#left[@]} == 0)); then return; fi
        if ((SECONDS > deadline)); then fail "not done after $timeout s: $(describe "${left[0]}")"; fi
        open=("${left[@]}")
        sleep "$poll"
    done
}

# Nothing moves until every partition is known to be at some point of the schedule.
check_partitions() {
    local p pattern
    for ((p = 0; p < partitions; p++)); do
        resolve "$p"
        look "$p"
        for pattern in ${states[p]}; do
            if [[ -n $busy ]] || is "$pattern"; then continue 2; fi
        done
        stale "$p" "${states[p]%% *}"
    done
}

main() {
    local s=0 members member
    if [[ ($* != '' && $* != --apply) || ! $timeout =~ ^(0|[1-9][0-9]*)$ ]]; then
        printf 'usage: [QUORATE_TIMEOUT=SECONDS] [QUORATE_POLL=SECONDS] bash %s [--apply]\n' "$0" >&2
        exit 2
    fi
    if (($#)); then check_partitions; fi
    while ((s < steps)); do
        members=("$s")
        printf 'Wave %s of %s\n' "${wave[s]}" "${wave[steps - 1]}"
        while ((++s < steps && wave[s] == wave[s - 1])); do members+=("$s"); done
        if (($#)); then
            run_wave "${members[@]}"
        else
            for member in "${members[@]}"; do printf '  ' && describe "$member" && echo; done
        fi
    done
    if (($#)); then echo 'Done.'; else echo 'Nothing was changed. Run this again with --apply.'; fi
}
{% endraw %}
{{ data }}
main "$@"
