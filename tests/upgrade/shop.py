"""The app that is upgraded. The release ran it to make the fixtures, and today's code runs it."""

PASSWORD = "correct horse"

# The release last ticked at 03:20.
SCHEDULE = """
def report():
    mark("report")
    print("12 orders, 100% paid; Zoë's café: 5 € ✓")

def flaky():
    sys.exit(0 if os.environ["SCHEDULE_ATTEMPT"] == "2" else 4)

def is_open():
    raise LookupError("no calendar")

schedule.call(linger).name("stuck").daily_at("02:58")
schedule.call(linger).name("crash").daily_at("02:59")
schedule.call(report).name("report").cron("0,20-59 3 * * *")
schedule.call(wait_for, "never").name("slow").daily_at("03:00").timeout("500ms")
schedule.call(flaky).name("flaky").daily_at("03:00").retry(1, "10ms")
schedule.call(mark, "gated").name("gated").cron("0,1 3 * * *").when(lambda: False)
schedule.call(mark, "calendar").name("calendar").daily_at("03:00").when(is_open)
schedule.call(mark, "staging").name("staging").daily_at("03:00").environments("staging")
schedule.call(mark, "digest").name("digest").cron("2,3 3 * * *")
schedule.call(mark, "poll").name("poll").cron("5-7 3 * * *")
schedule.call(linger).name("import").cron("19-59 3 * * *").without_overlapping().in_sequence()
schedule.call(mark, "publish").name("publish").daily_at("03:19").in_sequence()
schedule.call(mark, "cleanup").name("cleanup").cron("20-59 3 * * *")
schedule.exec("test -e mended || { echo no feed; exit 3; }").name("sync").cron("20-59 3 * * *")
(schedule.job(mark, "export").name("export").daily_at("03:20").on_queue("exports")
    .without_overlapping())
"""
