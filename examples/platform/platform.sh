#!/usr/bin/env bash
# A whole crowd platform: it adds tasks, puts crowdd's queries to five scripted workers, and
# prints each decision. It needs redis-cli 7 and jq. docs/platforms.md explains it.
#
#   export CROWDD_REDIS_URL=redis://localhost:6379
#   crowdd project create pets --labels cat,dog
#   crowdd serve &
#   examples/platform/platform.sh pets
set -euo pipefail

project=${1:?usage: platform.sh PROJECT}
input="crowdd:{$project}:in"
output="crowdd:{$project}:out"
tasks=(cat-1 dog-2 cat-3 dog-4 cat-5 dog-6)
workers=(w1 w2 w3 w4 w5)

redis() { redis-cli -u "${CROWDD_REDIS_URL:?set it to the Redis that crowdd uses}" -e "$@"; }

# jq builds every event, so that any name is quoted properly.
send() { redis XADD "$input" '*' json "$(jq -cn "$@")" >/dev/null; }

ready() { send --arg worker "$1" '{type: "worker.ready", $worker}'; }

# Your platform shows the task to the worker here. These workers read its name; w3 only sees dogs.
ask() { if [[ $1 == w3 ]]; then echo dog; else echo "${2%-*}"; fi; }

handle() {
  local event=$1 type worker task reason
  eval "$(jq -r '@sh "type=\(.type) worker=\(.worker) task=\(.task) reason=\(.reason)"' <<<"$event")"
  case $type in
    query)
      # The id comes from the query's, so a query that is handled twice is answered once.
      send --argjson query "$event" --arg choice "$(ask "$worker" "$task")" \
        '$query | {type: "answer", id: "answer-\(.id)", task, worker, "label": $choice}'
      ready "$worker"
      idle_because=
      ;;
    task.decided)
      jq -r '"\(.task): \(.["label"]), \(.status), confidence \(.confidence * 100 | floor)%"' <<<"$event"
      ;;
    no_work) idle_because=$reason ;;
    rejected) echo "rejected: $reason" >&2 ;;
    project.finished) finished=true ;;
  esac
}

# The group remembers how far we have read. It exists already if we have run before.
reply=$(redis XGROUP CREATE "$output" platform 0 MKSTREAM 2>&1) || [[ $reply == *BUSYGROUP* ]] || {
  echo "$reply" >&2
  exit 1
}

for task in "${tasks[@]}"; do send --arg task "$task" '{type: "task.add", $task}'; done
for worker in "${workers[@]}"; do ready "$worker"; done

# From 0 comes what an earlier run read and did not acknowledge; from > comes what is new.
position=0 finished=false idle_because=
until $finished; do
  entries=$(
    redis -2 --json XREADGROUP GROUP platform main COUNT 100 BLOCK 1000 STREAMS "$output" "$position" |
      jq -r '.[0][1][]? | "\(.[0]) \(.[1][1])"'
  )
  if [[ -z $entries ]]; then
    [[ $idle_because != no_tasks ]] || break # it had finished before this run
    # A worker who got no_work asks again after a while: a task may have reopened.
    [[ $position == 0 ]] || for worker in "${workers[@]}"; do ready "$worker"; done
    position='>'
    continue
  fi
  while read -r entry event; do
    handle "$event"
    redis XACK "$output" platform "$entry" >/dev/null
  done <<<"$entries"
done
