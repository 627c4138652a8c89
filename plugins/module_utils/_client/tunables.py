"""The timing of requests and watches. Each comment says which other values a constant depends on."""

# Hedging: a request with no response after the hedge delay is sent again while the first attempt stays open.
# The delay is HEDGE_LATENCY_FACTOR times the latency estimate, and at least MIN_HEDGE_DELAY_SECONDS.
HEDGE_LATENCY_FACTOR = 2.5
MIN_HEDGE_DELAY_SECONDS = 1.0
# The delay before there is a latency estimate. It includes the TLS handshake or kubectl's startup.
INITIAL_HEDGE_DELAY_SECONDS = 4.0
# After this many attempts, the delay doubles with each attempt.
ATTEMPTS_BEFORE_HEDGE_BACKOFF = 6
# The delay for a list that has been sent and may be expensive. It doubles with each duplicate. A list that was fast
# before gets its first duplicate after the ordinary delay.
MIN_LIST_HEDGE_DELAY_SECONDS = 8.0
# For this long after an endpoint has been seen frozen, that minimum does not apply, and a watch without response
# headers is restarted after the hedge delay.
FROZEN_ENDPOINT_MEMORY_SECONDS = 30.0
# How often a waiting request compares its age with the hedge delay.
HEDGE_POLL_SECONDS = MIN_HEDGE_DELAY_SECONDS / 8
STALLED_WATCH_POLL_SECONDS = MIN_HEDGE_DELAY_SECONDS / 4
# The latency estimate rises to a slow response immediately, and decays by this factor with each faster one.
LATENCY_DECAY_FACTOR = 0.7
# The maximum time between two chunks of a response body. The latency estimate is added.
BODY_STALL_TIMEOUT_SECONDS = 12.0

# A connection failure is retried without delay if the server responded within the window.
MAX_QUICK_RETRIES = 2
QUICK_RETRY_WINDOW_SECONDS = 10
# The minimum time between kubeconfig reloads after a 403, or after any error before the first response.
MIN_RELOAD_INTERVAL_SECONDS = 1.0

# Exponential backoff of an EventSource after an error.
INITIAL_BACKOFF_SECONDS = 0.05
MAX_BACKOFF_SECONDS = 1.5

# timeoutSeconds of a watch. A healthy server ends a watch on time, so a connection that is silent for
# WATCH_GRACE_SECONDS more (plus twice the latency) has stalled. Their sum is the time to detect a stall.
WATCH_TIMEOUT_SECONDS = 6
WATCH_GRACE_SECONDS = 2
# timeoutSeconds of a watch that replays events or shares a slot. High latency adds up to the second value.
SHORT_WATCH_TIMEOUT_SECONDS = 1
MAX_SHORT_WATCH_EXTENSION_SECONDS = 2
# A watch that ends sooner, with no event, has failed. Must be less than SHORT_WATCH_TIMEOUT_SECONDS.
MIN_WATCH_DURATION_SECONDS = 0.8
# A watch has run to completion if it lasted this fraction of its timeoutSeconds.
COMPLETE_WATCH_FRACTION = 0.8
# The delay before a relist when a watch fails immediately with 404 or 410. It prevents a busy loop.
RELIST_DELAY_SECONDS = 0.2
# A confirmation usually ends the wait. Reopening the watch immediately would only delay the confirmations of the
# other reflectors with its handshake.
REWATCH_DELAY_SECONDS = 0.05
# An API server that has lost etcd keeps its watches open and silent. Only a periodic relist detects that.
RELIST_INTERVAL_SECONDS_PER_PAGE = 60

# Consecutive watch failures before the fallback to polling: if no watch has succeeded yet, and if one has.
MAX_INITIAL_WATCH_FAILURES = 3
MAX_WATCH_FAILURES = 8
POLLS_PER_WATCH_ATTEMPT = 5

# A synced reflector reports an outage when no request of the client has had a response for this long,
CLIENT_OUTAGE_SECONDS = 1.0
# or when its own requests have failed for this long and this many times. The count must exceed MAX_WATCH_FAILURES, so
# that a relist is tried first.
REFLECTOR_OUTAGE_SECONDS = 12.0
REFLECTOR_OUTAGE_FAILURES = 10
