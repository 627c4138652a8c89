"""The values of ResourceStatus.reason that code compares. All other reasons are literals in their rules."""

COUNT_MISMATCH = "Count"
CRASH_LOOP_BACK_OFF = "CrashLoopBackOff"
EXPRESSION_ERROR = "ExpressionError"
FAIL_IF = "FailIf"
FOLLOWS_JOB = "FollowsJob"
LAST_RUN_FAILED = "LastRunFailed"
NO_ANSWER = "NoAnswer"
NO_EVIDENCE = "NoEvidence"
NO_PODS_DESIRED = "NoPodsWanted"
NO_TOKEN = "NoToken"  # noqa: S105
PAUSED = "Paused"
PROGRESS_DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
SCALED_TO_ZERO = "ScaledToZero"
SUSPENDED = "Suspended"
TERMINATING = "Terminating"
TOO_FEW_AVAILABLE = "TooFewAvailable"
UNALLOCATED = "NotAllocated"
UNBOUND = "Unbound"
UNSCHEDULABLE = "Unschedulable"
WHERE_ERROR = "WhereError"

IDLE_REASONS = (PAUSED, SUSPENDED)
