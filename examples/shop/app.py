"""A made-up shop with 32 tasks in every state, to see the dashboard with. No task does real work.

cd examples/shop && flask sample-history && flask schedule serve
"""

import time
from datetime import date, timedelta
from typing import Literal

import click
from flask import Flask

from scheduler_core import Scheduler, current_run

app = Flask(__name__, static_folder=None)
app.config.update(SCHEDULE_URL_PREFIX="/", SCHEDULE_TIMEZONE="Europe/Madrid")
schedule = Scheduler(app)
schedule.defaults().timeout("30m")


def work(things: str, batches: int = 4, pause: float = 0.2) -> None:
    for number in range(1, batches + 1):
        print(f"\x1b[2m{time.strftime('%H:%M:%S')}\x1b[0m batch {number}: 250 {things}")
        current_run.progress(number * 250, batches * 250, things)
        time.sleep(pause)
    print(f"\x1b[32mDone:\x1b[0m {batches * 250:,} {things}")


def charge_subscriptions() -> None:
    work("subscriptions", 2)
    raise ConnectionError("the payment gateway answered 503 Service Unavailable")


def create_invoices(region: Literal["all", "eu", "us"] = "all", send_copy: bool = True) -> None:
    # The slot, and not today's date, so that a backfill bills the right day.
    day = current_run.slot.date() - timedelta(days=1)
    print(f"Invoices of {day} for {region} regions, {'with' if send_copy else 'without'} a copy")
    work("invoices", 8, 0.5)


def remind_of_trial(customer: int, ends_on: date | None = None) -> None:
    print(f"Reminding customer {customer} that the trial ends {ends_on or 'soon'}")


def has_new_products() -> bool:
    return False


@app.cli.command()
@click.option("--full", is_flag=True, help="Include the archived orders.")
@click.option("--channel", multiple=True, help="Only these sales channels.")
@click.option("--password", hide_input=True, help="Encrypt the files with this.")
def reports(full: bool, channel: tuple[str, ...], password: str | None) -> None:
    """Write the sales reports."""
    print(f"Channels: {', '.join(channel) or 'all'}. Encrypted: {bool(password)}.")
    work("orders", 12 if full else 3)


@app.post("/trials/<int:customer>")
def start_trial(customer: int) -> str:
    params = {"customer": customer}
    schedule.run_later("trial remind", timedelta(days=11), params=params, key=f"trial-{customer}")
    return "The trial has begun.\n"


@app.delete("/trials/<int:customer>")
def end_trial(customer: int) -> str:
    was_waiting = schedule.cancel(f"trial-{customer}")
    return "The reminder is cancelled.\n" if was_waiting else "No reminder was waiting.\n"


@app.cli.command("sample-history")
def sample_history() -> None:
    """Fill the database with a made-up past."""
    from sample_history import write_history

    write_history(app.extensions["scheduler"].engine())


with schedule.group().tags("billing").without_overlapping():
    schedule.call(charge_subscriptions).name("subscriptions charge").hourly_at(10).retry(
        2, "5s"
    ).env({"GATEWAY_KEY": "sample"}).description("Charge the subscriptions that are due")
    schedule.call(create_invoices).name("invoices create").daily_at("06:00").parameters(
        "region", "send_copy"
    ).description("Bill yesterday's orders")
    schedule.call(work, "invoices").name("invoices send").depends_on("invoices create").description(
        "Mail yesterday's invoices"
    )
    schedule.call(work, "payouts").name("payouts reconcile").daily_at("03:00").description(
        "Match bank payouts to orders"
    )
    schedule.call(work, "reminders").name("dunning remind").twice_daily(9, 16).description(
        "Remind customers whose card was declined"
    )
    schedule.call(work, "returns").name("vat return").quarterly_on(5, "06:00").description(
        "Draft the quarter's VAT return"
    )

with schedule.group().tags("catalogue"):
    schedule.call(work, "products", 240, 1).name("search reindex").every_two_hours(
        20
    ).without_overlapping().description("Rebuild the product search index")
    schedule.call(work, "articles").name("stock sync").every_five_minutes().without_overlapping(
        20
    ).description("Pull stock levels from the warehouse")
    schedule.call(work, "prices").name("supplier prices").every_four_hours().timeout(
        "10m"
    ).description("Import the suppliers' price lists")
    schedule.call(work, "images").name("thumbnails").every_ten_minutes().when(
        has_new_products
    ).description("Resize new product images")
    schedule.call(work, "pages").name("sitemap").daily_at("03:00").description("Write sitemap.xml")
    schedule.call(work, "rates").name("نرخ ارز").hourly_at(45).timezone("Asia/Tehran").description(
        "به‌روزرسانی نرخ ارز برای فروشگاه تهران"
    )

with schedule.group().tags("orders"):
    schedule.call(work, "orders").name(
        "orders dispatch"
    ).every_minute().without_overlapping().description("Send paid orders to the warehouse")
    schedule.call(work, "parcels").name("parcels track").every_fifteen_minutes().between(
        "07:00", "22:00"
    ).description("Ask the carriers where parcels are")
    schedule.call(work, "carts").name("carts expire").every_thirty_minutes().description(
        "Release the stock of abandoned carts"
    )
    schedule.call(work, "orders").name("fraud score").every_ten_minutes().description(
        "Score new orders"
    )

with schedule.group().tags("mail"):
    schedule.call(work, "letters").name("newsletter").weekly_on(4, "10:00").description(
        "Send the weekly newsletter"
    )
    schedule.call(work, "requests").name("reviews request").daily_at("18:00").description(
        "Ask for a review a week after delivery"
    )
    schedule.call(work, "bounces").name("bounces collect").hourly_at(35).description(
        "Unsubscribe addresses that bounce"
    )
    schedule.call(remind_of_trial).name("trial remind").on_demand().parameters(
        "customer", "ends_on"
    ).description("Tell one customer that their trial is ending")

with schedule.group().tags("reports"):
    schedule.command("reports --full").daily_at("01:00").catch_up().append_output_to(
        f"{app.instance_path}/reports.log"
    ).parameters("full", "channel", "password").description("Sales by product, region and channel")
    schedule.job(work, "rows").name("warehouse export").every_six_hours().description(
        "Copy orders to the data warehouse"
    )
    schedule.call(work, "accounts").name("month-end close").last_day_of_month("23:00").description(
        "Close the books"
    )
    schedule.call(work, "partners").name("affiliates report").cron("0 9 31 2 *")

with schedule.group().tags("upkeep"):
    schedule.exec(["sleep", "2"]).name("database backup").daily_at(
        "03:00"
    ).without_overlapping().even_in_maintenance_mode().description("Dump and upload the database")
    schedule.exec(["sleep", "1"]).name("backup verify").weekly_on(0, "05:00").description(
        "Restore the latest dump and query it"
    )
    schedule.exec(["df", "-h", "."]).name("disk space").every_five_minutes().description(
        "Report free space"
    )
    schedule.call(work, "sessions").name("sessions prune").hourly().description(
        "Delete expired sessions"
    )
    schedule.call(work, "certificates").name("certificates renew").daily_at("04:15").description(
        "Renew those that expire within 30 days"
    )
    schedule.call(work, "customers").name("customers anonymise").daily_at("03:00").description(
        "Erase closed accounts after 30 days"
    )
    schedule.call(work, "fixtures").name("demo data reset").daily().environments("staging")
    schedule.call(work, "pages").name("cache warm").on_demand().description(
        "Fill the page cache after a deploy"
    )
