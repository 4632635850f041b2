#!/usr/bin/env bash
# Runs a command where it can start a kubelet that touches nothing of this machine: in namespaces and
# cgroups of its own, with no network but a bridge for pods. All that it starts ends with it. It needs root.
set -euo pipefail

# Where a line of /proc/self/cgroup has its hierarchy.
hierarchy() {
  local name=${1#name=}
  if [[ -z $name && $(wc -l < /proc/self/cgroup) == 1 ]]; then
    echo /sys/fs/cgroup
  else
    echo "/sys/fs/cgroup/${name:-unified}"
  fi
}

outside() {
  local groups=() name path group
  while IFS=: read -r _ name path; do
    group=$(hierarchy "$name")${path%/}/heddle-test-$$
    mkdir "$group"
    groups+=("$group")
    if [[ $name == cpuset ]]; then
      cat "$group/../cpuset.cpus" > "$group/cpuset.cpus"
      cat "$group/../cpuset.mems" > "$group/cpuset.mems"
    fi
  done < /proc/self/cgroup

  local status=0
  (
    for group in "${groups[@]}"; do echo $BASHPID > "$group/cgroup.procs"; done
    HEDDLE_SEALED=1 exec unshare --cgroup --ipc --mount --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
  ) || status=$?
  for group in "${groups[@]}"; do
    timeout 20 bash -c "until find \"\$0\" -depth -type d -delete 2> /dev/null; do sleep 0.2; done" "$group"
  done
  return $status
}

inside() {
  local folder name setting
  for folder in /run /var/lib /var/log /sys/fs/cgroup; do mount -t tmpfs tmpfs $folder; done
  while IFS=: read -r _ name _; do
    folder=$(hierarchy "$name")
    mkdir -p "$folder"
    if [[ -z $name ]]; then
      mount -t cgroup2 cgroup "$folder"
    else
      mount -t cgroup -o "${name/#name=/none,name=}" cgroup "$folder"
    fi
  done < /proc/self/cgroup

  # No namespace has its own copy of these, and the kubelet sets each that is not as it wants.
  for setting in kernel/panic:10 kernel/panic_on_oops:1 kernel/keys/root_maxkeys:1000000 \
    kernel/keys/root_maxbytes:25000000 vm/overcommit_memory:1 vm/panic_on_oom:0; do
    name=/run/$(basename "${setting%:*}")
    echo "${setting#*:}" > "$name"
    mount --bind "$name" "/proc/sys/${setting%:*}"
  done
  mount --make-rshared /

  hostname a
  ip link set lo up
  ip link add name pods up type bridge
  ip address add 10.244.0.1/24 dev pods
  # A program here can then listen on the address of any Service.
  ip route add local 10.96.0.0/24 dev lo
  "$@"
}

if [[ -v HEDDLE_SEALED ]]; then inside "$@"; else outside "$@"; fi
