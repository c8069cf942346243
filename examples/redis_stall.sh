#!/bin/sh
# A real server with a real fault: Redis answers GETs, and now and then someone runs KEYS.
set -eu
folder=$(mktemp -d)
redis() { redis-cli -s "$folder/socket" "$@" >/dev/null; }

redis-server --port 0 --unixsocket "$folder/socket" --save '' --enable-debug-command yes >/dev/null &
server=$!
trap 'kill $server; wait; rm -r "$folder"' EXIT
until redis PING 2>/dev/null; do kill -0 $server && sleep 0.05 || exit; done
for part in $(seq 100); do redis DEBUG POPULATE 2000 "user:$part"; done

redis -r 1500 -i 0.001 GET user:1:1 &
redis -r 8 -i 0.2 KEYS 'session:*'
wait $!
