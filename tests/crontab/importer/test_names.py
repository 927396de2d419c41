import pytest


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/usr/local/bin/backup.sh --password hunter2", "backup"),
        ("cd /srv/shop && .venv/bin/python3 manage.py clearsessions", "manage-clearsessions"),
        ("TOKEN=hunter2 nice -n 19 flock -w 5 /tmp/l timeout 1h /opt/sync", "sync"),
        ("nice -10 ionice -c2 -n7 /usr/bin/env -i A=1 stdbuf -oL reindex", "reindex"),
        ("flock -n /tmp/l -c 'php /srv/cron.php'", "cron"),
        ("(flock -n 9 || exit 1; ./import.sh) 9>/tmp/l", "import"),
        ("test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }", "cron.daily"),
        ("/bin/bash -lc 'cd /srv && flask --app shop digest'", "flask-digest"),
        ("bash -euo pipefail -c 'pg_dump shop | gzip > shop.gz'", "pg_dump"),
        ("docker exec -it -u www-data -e KEY=hunter2 cloud php -f /var/www/cron.php", "cron"),
        ("docker container exec db pg_dumpall -U postgres", "pg_dumpall"),
        ("docker run --rm -v /srv:/srv --env-file .env shop:1.2 python export.py", "export"),
        ("docker run --rm registry.example.com/ops/backup:3 --token hunter2", "backup"),
        ("docker run --rm certbot/certbot renew", "certbot-renew"),
        ("docker run --rm ops/tool hunter_two", "tool"),
        ("docker compose run --rm worker swordfish", "worker"),
        ("docker run --rm ops/tool /app/backup2.sh swordfish", "backup2"),
        ("python3 -c 'import time; time.sleep(5)' && certbot renew", "certbot-renew"),
        ("test -x /bin/certbot && perl -e 'sleep rand 60' && certbot -q renew", "certbot-renew"),
        ("php -r 'sleep(5);'; ./sync.sh", "sync"),
        ("git pull && python -c 'work()' && curl https://example.com", "python"),
        ("java -cp shop.jar Billing; ./tidy.sh", "java"),
        ("podman run --entrypoint=/bin/prune alpine hunter2", "prune"),
        ("docker compose -f prod.yml exec -T web flask send-digest", "flask-send-digest"),
        ("docker-compose pull && docker-compose run --rm web rake db:backup", "rake-db:backup"),
        ("docker system prune -af", "docker-system-prune"),
        ("kubectl -n shop exec deploy/web -c app -- ./manage.py purge", "manage-purge"),
        ("cd /srv && poetry run python -u jobs/report.py", "report"),
        ("~/.local/bin/uv run --project /srv --with requests sync.py", "sync"),
        ("uv --directory /srv run -m shop.cleanup", "shop.cleanup"),
        ("pipenv run flask prune", "flask-prune"),
        (". ~/conda.sh && conda activate ml && python train.py", "train"),
        ("conda run -n ml python3.12 -m flask --app shop digest", "flask-digest"),
        ("su - deploy -c 'cd /srv && ./rotate.sh'", "rotate"),
        ("su -s /bin/sh --command='vacuumdb -a' postgres", "vacuumdb"),
        ("sudo -H -u www-data php artisan queue:prune", "artisan-queue:prune"),
        ("runuser -u postgres -- reindexdb -a", "reindexdb"),
        ("runuser -l postgres -c 'reindexdb -a'", "reindexdb"),
        ("mkdir -p /backup/$(date +\\%F) && rm -f /tmp/x && mysqldump -phunter2", "mysqldump"),
        ("mkdir -p /srv/feeds && curl -o /srv/feeds/a https://example.com", "curl"),
        ("git pull -q && ./publish.sh", "publish"),
        ("curl -s https://example.com/start; backup.sh && curl https://example.com", "backup"),
        ("find /tmp -mtime +7 | xargs rm 2>&1 | logger", "find"),
        ("for shop in a b; do ./sync.sh $shop; done", "sync"),
        ("sshpass -p hunter2 ssh -p 22 -i key ops@db 'sudo /opt/vacuum.sh'", "vacuum"),
        ("npx --yes tsx scripts/mail.ts", "mail"),
        ("npm --prefix /srv run --silent sitemap", "sitemap"),
        ("RAILS_ENV=production bundle exec rake mail:send --silent", "rake-mail:send"),
        ("java -Xmx1g -Dkey=hunter2 -jar /opt/billing.jar", "billing"),
        ("$PYTHON $APP/report.py", "report"),
        ("$(which php) /srv/feed.php", "feed"),
        ("'/opt/my app/run me.sh'", "run-me"),
        ("python -c 'login(\"hunter2\")'", "python"),
        ("curl https://example.com/?key=hunter2", "curl"),
        ("env TOKEN=hunter2", "job"),
        (":", "job"),
    ],
)
def test_a_task_is_named_after_its_work(command, name, imported):
    assert imported(f"@daily {command}").tasks[0].name == name


@pytest.mark.parametrize(
    "command",
    [
        "python manage.py --password hunter2 export",
        "docker exec --new-option hunter2 db dump",
        "docker exec db 'mysqldump -phunter2'",
        "docker run --rm backup hunter2",
        "docker login -p hunter2",
        "sudo --new-option hunter2 dump",
        "echo hunter2 | sudo -S dump",
        "KEY=`echo hunter2` dump",
        "KEY=$(echo $(echo a) hunter2) dump",
        "env api-key=hunter2 dump",
        "curl https://example.com/?a=1&hunter2",
        "curl -d '&' hunter2",
        "[[ -z $A || hunter2 == $A ]] && dump",
        "bash <<< hunter2",
        "uv run https://example.com/a.py?hunter2",
        "ssh db dump --password hunter2",
        "cronitor exec hunter2 dump",
        "rake 'login[hunter2]'",
        "nice " * 390 + "dump hunter2",
    ],
    ids=lambda command: command[:50],
)
def test_a_name_holds_no_secret(command, imported):
    assert "hunter2" not in imported(f"@daily {command}").tasks[0].name


def test_one_command_on_several_lines_gets_several_names(imported):
    tasks = imported("@daily sync\n@daily sync-2\n@hourly sync\n@weekly sync").tasks
    assert [task.name for task in tasks] == ["sync", "sync-2", "sync-3", "sync-4"]
