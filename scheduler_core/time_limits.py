"""The fixed time limits that the guarantees rest on. Every host must agree on them."""

from datetime import timedelta

# A slot can be claimed for this long; only then is it missed.
CLAIM_WINDOW = timedelta(minutes=5)
# A job is lost if no worker takes it within this.
JOB_START_WITHIN = timedelta(hours=1)
# A run that could start, and has not for this long, is alerted.
WAITING_TOO_LONG = timedelta(minutes=5)
# A waiting run, or a hook that is owed, is given up if no tick has its task for this long.
UNATTENDED_FOR = timedelta(hours=1)
# A run waits this long for a task that it depends on.
DEPENDENCY_WAIT = timedelta(hours=24)

RENEW_EVERY = timedelta(seconds=15)
# A supervisor that has not renewed for this long is stalled, and ticks look after its runs.
STALLED_AFTER = timedelta(seconds=45)
# With the two ticks that must see it lapsed, a silent host's lock goes within five minutes.
LEASE = timedelta(seconds=150)
# "A minute apart", less the jitter between two ticks.
LAPSE_CONFIRMED_AFTER = timedelta(seconds=50)

# A stored time that is further ahead than this was written by a wrong clock.
CLOCK_TOLERANCE = timedelta(minutes=2)
# As in Debian's cron, a step back of more than this is a correction of a wrong clock.
CLOCK_CORRECTION = timedelta(hours=3)

TICK_OVERDUE_AFTER = timedelta(seconds=150)
HOST_RETIRED_AFTER = timedelta(hours=1)

# A writer waits this long for its turn. A server drops one that stalls mid-transaction sooner.
TURN_SECONDS = 20
STALL_SECONDS = 10
# A database server that stops answering must raise an error, or the supervisor would hang with it.
CONNECT_SECONDS = 5
ANSWER_SECONDS = 60
