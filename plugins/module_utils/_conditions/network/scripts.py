"""The shell scripts of the pods. They are constants: every value is a positional argument, and is never evaluated.

They need only BusyBox applets, and no option that a common build omits (`wget -T`, `nc -z`).
"""

from __future__ import annotations

SERVER_PORT = 8080
PAYLOAD_BYTES = 65536

# Argument 1 is the path of the termination message.
_PREAMBLE = """
set -f
result_file=$1
shift
for applet in head httpd mkdir nc nslookup sleep wc wget; do
  command -v "$applet" >/dev/null || { echo "missing $applet" >"$result_file"; exit 1; }
done
"""

# Further arguments: the document root, and the pod's name. The name is part of the URL that a peer requests, so that a
# response from another pod with the same address does not pass. PID 1 ignores SIGTERM unless it sets a handler.
SERVER_SCRIPT = f"""{_PREAMBLE}
set -e
mkdir "$1/$2"
echo ok >"$1/small"
echo ok >"$1/$2/small"
head -c {PAYLOAD_BYTES} /dev/zero >"$1/$2/large"
trap 'exit 0' TERM
httpd -f -p {SERVER_PORT} -h "$1" &
wait $!
"""

# Further arguments: the pod's namespace, then KIND and VALUE for each target. The targets are checked in parallel.
# The termination message has a line "INDEX OUTCOME" for each, and the lines "domain", "resolver" and "api".
CLIENT_SCRIPT = rf"""{_PREAMBLE}
namespace=$1
shift
unset http_proxy HTTP_PROXY
domain= resolver= search=
while read -r key value || [ -n "$key" ]; do
  case $key in
    search) search=$value ;;
    nameserver) resolver=${{resolver:-$value}} ;;
  esac
done </etc/resolv.conf
for suffix in $search; do
  case $suffix in "$namespace".svc.*) domain=${{suffix#"$namespace".svc.}}; domain=${{domain%.}}; break ;; esac
done
api_address=$KUBERNETES_SERVICE_HOST
case $api_address in *:*) ;; *[!0-9.]*) api_address= ;; esac

run_with_timeout() {{
  seconds=$1
  shift
  "$@" </dev/null 2>&1 &
  command_pid=$!
  {{ sleep "$seconds"; kill -9 "$command_pid"; }} >/dev/null 2>&1 &
  timer_pid=$!
  wait "$command_pid" 2>/dev/null
  exit_code=$?
  kill "$timer_pid" 2>/dev/null
  [ "$exit_code" != 137 ] || echo "timed out"
  return "$exit_code"
}}

classify_error() {{
  case $output in
    *NXDOMAIN*) outcome=NXDOMAIN ;;
    *SERVFAIL*) outcome=SERVFAIL ;;
    *REFUSED*) outcome=REFUSED ;;
    *refused*) outcome=refused ;;
    *"No route"* | *nreachable* | *"not permitted"*) outcome=unreachable ;;
    *"timed out"*) outcome=timeout ;;
    *"server returned error"*) outcome=wrong-server ;;
    *) outcome=$1 ;;
  esac
}}

query_dns() {{
  expected=$1
  shift
  output=$(run_with_timeout 2 nslookup "$@")
  case $output in *Name:*Address*) outcome=wrong-address ;; *) classify_error no-answer; return ;; esac
  for word in ${{output#*Name:}}; do
    [ "$word" != "${{expected:-$word}}" ] || outcome=ok
  done
}}

check_resolver() {{
  outcome=no-domain
  [ -z "$domain" ] || query_dns "$api_address" "kubernetes.default.svc.$domain." ${{1:+"$1"}}
}}

check_endpoint() {{
  check_resolver "$1"
}}

check_name() {{
  case $1 in *.) query_dns "" "$1"; return ;; esac
  for suffix in $search; do
    query_dns "" "$1.${{suffix%.}}."
    case $outcome in ok | timeout) return ;; esac
  done
  query_dns "" "$1."
}}

check_api() {{
  outcome=ok
  output=$(run_with_timeout 3 nc -w 2 "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT") || classify_error error
}}

check_service() {{
  outcome=ok
  output=$(run_with_timeout 2 wget -q -O - "http://$1/small") || classify_error error
}}

check_peer() {{
  check_service "$1"
  [ "$outcome" = ok ] || return
  [ "$(run_with_timeout 3 wget -q -O - "http://$1/large" | wc -c)" -eq {PAYLOAD_BYTES} ] || outcome=stalled
}}

check_with_retries() {{
  budget=10
  while "check_$2" "$3"; [ "$outcome" != ok ]; do
    case $outcome in timeout | stalled | unreachable) budget=$((budget - 5)) ;; *) budget=$((budget - 1)) ;; esac
    [ "$budget" -gt 0 ] || break
    sleep 0.3 2>/dev/null || sleep 1
  done
  echo "$1 $outcome"
}}

results=$(
  index=0
  while [ $# -gt 0 ]; do
    check_with_retries "$index" "$1" "$2" &
    index=$((index + 1))
    shift 2
  done
  wait
)
printf '%s\n' "$results" "domain $domain" "resolver $resolver" \
  "api $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT" >"$result_file"
"""
