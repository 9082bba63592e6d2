#!/usr/bin/env bash
# Download the 14 parts (30 MB) of Google's clusterdata-2011-2 (CC-BY-4.0) that the tests read.
set -euo pipefail
folder="${VIRU_TRACES:?set VIRU_TRACES to a folder for traces}/google-2011/task_events"
mkdir -p "$folder"
for number in $(seq 0 13); do
  part=$(printf 'part-%05d-of-00500.csv.gz' "$number")
  [ -e "$folder/$part" ] && continue
  curl --fail --silent --show-error --retry 3 --output "$folder/.partial" \
    "https://storage.googleapis.com/clusterdata-2011-2/task_events/$part"
  mv "$folder/.partial" "$folder/$part"
done
