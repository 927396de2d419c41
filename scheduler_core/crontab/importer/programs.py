"""What is known of the programs that crontabs call: which run others, and their options."""

import getopt
import re
from typing import NamedTuple


class Usage(NamedTuple):
    """Options as getopt spells them: a colon or an equals sign marks one that takes a value."""

    short: str = ""
    long: str = ""
    # How many arguments of its own, such as a lock file or a host, come before the command.
    operands: int = 0

    def parse(self, words: list[str]) -> tuple[dict[str, str], list[str]]:
        """The leading options and the rest. Raises GetoptError at one that is not known."""
        plain = [word for word in words if not re.match(r"--(?!command=|entrypoint=)[\w-]+=", word)]
        options, rest = getopt.getopt(plain, self.short, self.long.split())
        return dict(options), rest


_CONTAINER = (
    "detach interactive tty no-TTY no-tty privileged rm init read-only no-deps build quiet"
    " service-ports remove-orphans quiet-pull env= env-file= user= workdir= index= name= volume="
    " volumes-from= mount= network= net= publish= label= entrypoint= memory= cpus= pull= link="
    " platform= hostname= add-host= cap-add= cap-drop= device= dns= log-driver= log-opt= tmpfs="
    " gpus= shm-size= security-opt="
)
_SU = Usage("lmpPc:s:g:G:u:w:", "login preserve-environment pty command= shell= group= user=", 1)
_COMPOSE = Usage("f:p:", "file= project-name= project-directory= env-file= profile= ansi= no-ansi")
_KUBECTL = "namespace= context= kubeconfig="
_CONDA = Usage("n:p:", "name= prefix= cwd= no-capture-output live-stream")
_UV = (
    "quiet frozen locked no-sync no-dev no-project offline isolated active script module"
    " all-extras no-cache project= directory= python= with= with-requirements= extra= group="
    " env-file= package= from="
)
_NPM = Usage("sC:w:", "silent quiet prefix= cwd= dir= workspace= filter=")

# Programs that run the command that follows them. Two words are a program and its subcommand.
WRAPPERS = {
    **dict.fromkeys(("!", "{", "then", "else", "do", "nohup", "run-one", "busybox"), Usage()),
    **dict.fromkeys(("cronic", "unbuffer", "nocache", "eatmydata", "torsocks"), Usage()),
    **dict.fromkeys(("bundle exec", "pipenv run", "pdm run", "hatch run", "rye run"), Usage()),
    **dict.fromkeys(("poetry run", "pixi run", "pyenv exec", "rbenv exec", "asdf exec"), Usage()),
    **dict.fromkeys(("composer exec", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx"), Usage()),
    **dict.fromkeys(("gosu", "su-exec", "setuidgid", "envdir", "direnv exec"), Usage(operands=1)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    **dict.fromkeys(("su", "runuser"), _SU),
    **dict.fromkeys(("uv run", "uvx"), Usage("qmsp:", _UV)),
    **dict.fromkeys(("npx", "bunx"), Usage("yqp:", "yes no no-install quiet package=")),
    "exec": Usage("cla:"),
    "chronic": Usage("ev"),
    "setsid": Usage("cfw", "fork wait"),
    "time": Usage("pvaf:o:", "verbose append format= output="),
    "nice": Usage("0123456789n:", "adjustment="),
    "ionice": Usage("tc:n:", "class= classdata= ignore"),
    "chrt": Usage("bfior", "batch idle", 1),
    "taskset": Usage("ac", "cpu-list", 1),
    "chroot": Usage("", "userspec=", 1),
    "cpulimit": Usage("fizl:", "limit="),
    "stdbuf": Usage("i:o:e:"),
    "env": Usage("iu:C:", "ignore-environment unset= chdir="),
    "timeout": Usage("vk:s:", "foreground preserve-status verbose kill-after= signal=", 1),
    "flock": Usage(
        "nsxeoFw:E:c:",
        "nonblock nb shared exclusive close no-fork verbose wait= timeout= conflict-exit-code="
        " command=",
        1,
    ),
    "setlock": Usage("nNxX", operands=1),
    "sudo": Usage("EHinSsbu:g:D:p:", "preserve-env set-home login non-interactive user= group="),
    "doas": Usage("nu:"),
    "xargs": Usage("0rtn:P:I:L:d:a:", "null no-run-if-empty"),
    "xvfb-run": Usage("as:n:", "auto-servernum server-args="),
    "systemd-cat": Usage("t:p:", "identifier= priority="),
    "systemd-run": Usage("qGPu:p:E:", "scope user quiet wait pipe collect unit= property= uid="),
    "ssh": Usage("46AaCfnqTtvXxi:p:l:o:F:J:L:R:", operands=1),
    "sshpass": Usage("ep:f:"),
    "dotenv run": Usage("", "override no-override"),
    "doppler run": Usage("p:c:t:", "project= config= token="),
    "pipx run": Usage("q", "spec= python="),
    "cronitor exec": Usage("", "no-stdout", 1),
    "heroku run": Usage("xa:", "exit-code no-tty app="),
    "docker exec": Usage("ditTe:u:w:", _CONTAINER, 1),
    "docker run": Usage("ditTqPe:u:w:v:p:l:m:h:", _CONTAINER, 1),
    "kubectl exec": Usage("itqc:n:", f"stdin tty quiet container= {_KUBECTL}", 1),
    "lxc exec": Usage("tT", "env= user= cwd=", 1),
}

# Programs whose first argument says what they do, with the options that may come before it.
WITH_SUBCOMMAND = {
    **dict.fromkeys(("manage.py", "django-admin", "artisan", "console", "yii", "occ"), Usage("q")),
    **dict.fromkeys(("rake", "rails", "certbot", "drush", "wp"), Usage("q", "quiet allow-root")),
    **dict.fromkeys(("bundle", "pipenv", "pdm", "hatch", "rye", "pixi", "composer"), Usage()),
    **dict.fromkeys(("pyenv", "rbenv", "asdf", "direnv", "pipx", "doppler", "cronitor"), Usage()),
    **dict.fromkeys(("conda", "mamba", "micromamba", "heroku", "lxc", "borg"), Usage()),
    **dict.fromkeys(("npm", "pnpm", "yarn"), _NPM),
    "flask": Usage("A:e:", "app= env-file= debug no-debug"),
    "celery": Usage("qA:b:", "app= broker= workdir="),
    "git": Usage("C:c:"),
    "make": Usage("sC:f:j:", "silent directory="),
    "systemctl": Usage("q", "user quiet"),
    "poetry": Usage("qnC:P:", "quiet no-interaction directory= project="),
    "uv": Usage("q", _UV),
    "dotenv": Usage("f:", "file="),
    "docker": Usage("H:c:", "host= context= config="),
    "docker-compose": _COMPOSE,
    "kubectl": Usage("n:", _KUBECTL),
}

# Programs that run a script. Their options for code on the command line are left unknown.
INTERPRETERS = {
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh"), Usage("celuxivo:", "login norc")),
    **dict.fromkeys(("python", "pypy"), Usage("BEIOSsuqmW:X:")),
    **dict.fromkeys(("Rscript", "ts-node", "tsx", "pwsh", "dotnet", "lua"), Usage()),
    "php": Usage("qfnd:c:"),
    "perl": Usage("wTI:"),
    "ruby": Usage("wI:r:"),
    "node": Usage("r:", "require= no-warnings"),
    "java": Usage("D:X:"),
    "run-parts": Usage("v", "report verbose lsbsysinit exit-on-error"),
}

# Programs that seldom do a job's main work, the least likely first.
HELPERS = tuple(
    frozenset(programs.split())
    for programs in (
        "cd pushd popd test [ . source sleep export unset umask ulimit set trap command which type"
        " if elif fi for while until done case esac } : true false exit wait read eval workon",
        "mkdir touch echo printf date cat tee logger ts grep egrep sed awk jq head tail sort wc ps"
        " pgrep pidof mountpoint on_ac_power ping nc hostname pip pip3 nvm module",
        "rm mv cp ln find chmod chown curl wget git mail mailx sendmail gzip bzip2 xz zstd mount"
        " umount",
    )
)
_SAME_AS = {
    "podman": "docker",
    "podman-compose": "docker-compose",
    "oc": "kubectl",
    "nodejs": "node",
}


def program_of(word: str) -> str:
    """The name that a program is known by here: /usr/bin/python3.12 and $PYTHON_BIN are python."""
    name = word.rstrip("/").rpartition("/")[2]
    if variable := re.fullmatch(r"\$\{?(\w+?)(?:_(?:BIN|CMD|PATH|EXE))?\}?", name):
        name = variable[1].lower()
    if (unnumbered := re.sub(r"(?:-cli)?[\d.]*$", "", name)) in INTERPRETERS:
        return unnumbered
    return _SAME_AS.get(name, name)


def is_known(program: str) -> bool:
    return any(program in known for known in (WRAPPERS, WITH_SUBCOMMAND, INTERPRETERS, *HELPERS))
