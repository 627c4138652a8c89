"""The engine's thresholds and intervals."""

# The wait loop.

# The interval of progress reports and of the stuck_timeout check, and so the resolution of stable_for.
TICK_SECONDS = 0.1
# Enough for one read, if earlier work (SSH, previous stages) has used up the timeout. A shorter timeout still applies.
MIN_WAIT_SECONDS = 1.0

# The state machine.

# Initial reads that span at most this long count as one instant, unless their resource versions contradict that.
MAX_INITIAL_READ_SPREAD_SECONDS = 1.0
# A success repeats each read that is older than this plus the time that the read took. Each round of repetitions
# doubles that allowance, so that sources that are slow, or queue behind each other, cannot cause a livelock.
MAX_READ_AGE_SECONDS = 1.0
# How long the initial reads may take before watches start, and before a failure is reported without the missing reads.
INITIAL_READ_GRACE_SECONDS = 1.0
# Limits the rate of lists while the aggregate status flaps.
MIN_CONFIRMATION_INTERVAL_SECONDS = 0.25
# An object that changed between two polls may have been unready in between, so the confirmation is repeated.
# The number of retries is limited because some object of a large cluster is always changing.
MAX_CONFIRMATION_RETRIES = 3

# Informer scope. MAX_SELECTORS_PER_NAMESPACE is in _common/index_queries.py, because checks use it too.

# Checks of one kind and selector in more namespaces than this share one informer.
MAX_CHECK_NAMESPACES = 4
# Queries of one index in more namespaces than this are served by cluster-wide informers.
MAX_INDEX_NAMESPACES = 8
# A list that is wider than its queries is abandoned if it has more objects than this for each of their selections,
MAX_OBJECTS_PER_SELECTION = 50
# unless separate informers would be needed for more selections in one namespace, or more namespaces, than this.
MAX_SEPARATE_INFORMERS = 32
# For one index in one namespace: with this many informers, a further one replaces those that have fewer selectors,
MAX_INFORMERS_BEFORE_COMPACTION = 4
# and if merged selectors would need more informers than this, one without a selector is used.
MAX_MERGED_INFORMERS = 16

# The estimate of how long a change takes to reach the cache.

# Every informer: this multiple of the measured request latency.
EVENT_DELAY_ROUND_TRIPS = 3
# An informer that polls, or shares its watch slot: additionally poll_interval plus this margin.
POLL_DELAY_MARGIN_SECONDS = 2
