"""`ecc pm2`: descriptions, detection, the ecosystem file, and real PM2 running the result."""

import contextlib
import json
import shutil
import socket
from urllib.request import ProxyHandler, build_opener

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.services.description import Wanted, is_usable_name, parse
from ecc_state.errors import EccError
from tests import test_pm2
from tests.support.world import npm_program, until

pm2 = test_pm2.pm2

EXAMPLE = "start frontend on port 3000, API on port 8000, worker queue"
COMMANDS = """\
pm2 start "npm run dev" --name frontend
pm2 start "npm run api" --name api
pm2 start "npm run worker" --name worker
pm2 save
"""
FILE = "ecosystem.config.cjs"
NODE_SERVER = 'require("http").createServer((_, r) => r.end("node")).listen(process.env.PORT, "127.0.0.1")'
PYTHON_SERVER = """\
import os
from wsgiref.simple_server import make_server
def app(_, respond):
    respond("200 OK", [])
    return [b"python"]
make_server("127.0.0.1", int(os.environ["PORT"]), app).serve_forever()
"""


def save(world, files):
    for name, content in files.items():
        world.write(world.repo / name, json.dumps(content) if isinstance(content, dict) else content)


def scripts(**texts):
    return {"scripts": texts}


def found(world, *keys, description=""):
    return {each["name"]: tuple(each[key] for key in keys) for each in world.json("pm2", description)["services"]}


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def answer(port):
    def ask():
        with contextlib.suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}") as reply:
            return reply.read().decode()

    return until(ask, f"port {port}")


@pytest.fixture
def shop(world, pm2):
    """A Node frontend, a Python backend, and PM2 on the PATH."""
    world.install("pm2", npm_program("pm2"))
    world.install("npm", shutil.which("npm"))
    world.env["npm_config_update_notifier"] = "false"
    save(world, {"package.json": scripts(dev="node web.js"), "web.js": NODE_SERVER})
    save(world, {"backend/requirements.txt": "", "backend/main.py": PYTHON_SERVER})
    return world


@pytest.mark.parametrize(
    "files", [{}, {"package.json": scripts(dev="vite", api="node a", worker="node w"), "vite.config.js": ""}]
)
def test_the_example_prints_its_commands_and_does_nothing_else(world, files):
    save(world, files)
    world.script("pm2", f"touch {world.repo}/started")
    before = world.git("status", "--short")
    assert world.ecc("pm2", EXAMPLE).stdout == COMMANDS
    assert world.ecc("pm2", *EXAMPLE.split()).stdout == COMMANDS
    assert found(world, "port", description=EXAMPLE) == {"frontend": (3000,), "api": (8000,), "worker": (None,)}
    assert world.git("status", "--short") == before


def test_detection(world):
    assert "found no service" in world.refused("pm2")
    save(
        world,
        {
            "web/package.json": scripts(dev="vite"),
            "web/vite.config.ts": "",
            "apps/store/package.json": scripts(dev="next dev"),
            "server/package.json": {},
            "server/index.js": "",
            "backend/pyproject.toml": "",
            "backend/app/main.py": "api = FastAPI()\n",
            "backend/.venv/bin/python": "",
            "admin/requirements.txt": "",
            "admin/app.py": "app = Flask(__name__)\n",
            "gateway/go.mod": "",
            "gateway/main.go": "",
            "packages/library/package.json": scripts(dev="tsc -w"),
        },
    )
    assert {
        name: (*rest, " ".join(argv)) for name, (*rest, argv) in found(world, "kind", "port", "command").items()
    } == {
        "admin": ("flask", 8000, "python3 -m flask --app app:app run --port 8000"),
        "backend": ("fastapi", 8001, ".venv/bin/python -m uvicorn app.main:api --port 8001"),
        "gateway": ("go", 8080, "go run ."),
        "server": ("node", 3000, "node index.js"),
        "web": ("vite", 5173, "npm run dev -- --port 5173 --strictPort"),
        "store": ("next", 3001, "npm run dev"),
    }
    assert "name one of: web, store" in world.refused("pm2", "frontend")


def test_each_source_of_a_port_beats_those_before_it(world):
    config = "export default { server: {\n // port: 1\n hmr: { port: 2 }, port: 4002 } }"
    for files, description, expected in [
        ({"package.json": scripts(dev="vite")}, "", (5173, "default")),
        ({"package.json": scripts(dev="vite --port 4001")}, "", (4001, "script")),
        ({"vite.config.js": config}, "", (4002, "config")),
        ({".env": "PORT=4003"}, "frontend", (4003, ".env")),
        ({}, "frontend on 4004", (4004, "description")),
    ]:
        save(world, files)
        assert found(world, "port", "portSource", description=description) == {"frontend": expected}


@pytest.mark.parametrize(
    "env",
    [
        b"\xef\xbb\xbfPORT=4000\r\n\r\n",
        b'# caf\xe9\n\nDB_PORT=5432\nexport PORT = "4000" # ours\n#PORT=1',
        b"PORT=1\nPORT=4000 # the last wins\nKEY='a\nPORT=2\n'\n",
    ],
)
def test_files_as_users_save_them(world, env):
    save(world, {"package.json": '\ufeff\r\n{\r\n"scripts": {"dev": "vite"}\r\n}\r\n\r\n', ".env": env})
    assert found(world, "kind", "port") == {"frontend": ("vite", 4000)}


def test_broken_files_are_named(world):
    save(world, {"package.json": "{,"})
    assert "package.json" in world.refused("pm2")
    save(world, {"package.json": scripts(dev="vite"), ".env": "PORT=http"})
    assert '"http" in PORT of' in world.refused("pm2")


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("api on port 70000", "not a port"),
        ("api on port abc", "no port number"),
        ("api:80, web:80", "two services"),
        ("api, API", "twice"),
        ("api on 1 web on 2", "more than one port"),
        ("on port 80", "no service"),
        ("start all", "cannot call"),
    ],
)
def test_bad_descriptions(description, cause):
    with pytest.raises(EccError, match=cause):
        parse(description)


def test_a_bare_number_is_a_port_only_at_the_end():
    assert parse("api 8000, 2 workers") == [Wanted("api", 8000), Wanted("2-workers", None)]


@given(
    st.lists(
        st.tuples(
            st.from_regex(r"x[a-z0-9é$'_]{0,8}", fullmatch=True),
            st.integers(1, 65535),
            st.sampled_from(["{} on port {}", "the {} server at {}", "{}:{}", "{} (port {})", "{}", "run {} service"]),
        ),
        min_size=1,
        unique_by=(lambda each: each[0], lambda each: each[1]),
    ),
    st.sampled_from([", ", " and ", ", and ", ";", "\r\n"]),
)
def test_a_description_gives_back_its_names_and_ports(services, separator):
    text = separator.join(form.format(name.upper(), port) for name, port, form in services)
    assert parse(text) == [Wanted(name, port if form.count("{}") == 2 else None) for name, port, form in services]


@given(st.lists(st.text(max_size=5) | st.sampled_from([" port ", " on ", ",", ":", "80", " api ", "-"])).map("".join))
def test_any_text_gives_usable_services_or_a_clear_error(text):
    with contextlib.suppress(EccError):
        wanted = parse(text)
        assert all(is_usable_name(each.name) for each in wanted)
        assert all(0 < each.port < 65536 for each in wanted if each.port is not None)


def test_only_our_own_unchanged_file_is_replaced(world):
    path = world.repo / FILE
    world.ecc("pm2", "api on 4000", "--write")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert world.json("pm2", "api on 4001", "--write")["ecosystemFile"] == str(path)
    for theirs in (path.read_text().replace("4001", "4002"), "module.exports = {}", ""):
        path.write_text(theirs)
        assert "--force" in world.refused("pm2", "api", "--write")
        assert path.read_text() == theirs
    world.ecc("pm2", "api on 4003", "--write", "--force")
    assert '"PORT": "4003"' in path.read_text()


def test_pm2_runs_the_file_from_any_folder(shop, pm2):
    web, api = free_ports(2)
    shop.ecc("pm2", f"frontend on port {web}, API on port {api}", "--write")
    pm2("start", shop.repo / FILE, cwd=shop.root)
    assert (answer(web), answer(api)) == ("node", "python")


def test_start_applies_the_ports_each_time(shop, pm2):
    own, web, api, later = free_ports(4)
    save(shop, {"package.json": scripts(dev=f"PORT={own} node web.js")})
    for port in (web, later):
        assert shop.json("pm2", f"frontend on port {port}, API on port {api}", "--start")["started"]
        assert (answer(port), answer(api)) == ("node", "python")
    assert sorted(app["name"] for app in json.loads(pm2("jlist").stdout)) == ["api", "frontend"]
    assert not (shop.repo / FILE).exists()

    shop.write("other/package.json", json.dumps(scripts(api="true")))
    assert "already has a service" in shop.refused("pm2", "api", "--start", cwd=shop.root / "other")


def test_odd_names_stay_text_in_the_commands_and_the_file(shop, pm2):
    name, folder = "bob's$(id)`id`\"é", "it's $HOME"
    printed, filed, api = free_ports(3)
    (shop.repo / "backend").rename(shop.repo / folder)
    save(shop, {"package.json": scripts(**{name: "node web.js"}), ".env": f"PORT={printed}\nAPI_PORT={api}"})
    shop.run("sh", "-ec", shop.ecc("pm2", f"{name}, api").stdout)
    assert (answer(printed), answer(api)) == ("node", "python")
    assert [app["name"] for app in json.loads(pm2("jlist").stdout)] == [name, "api"]

    pm2("delete", "0")
    shop.ecc("pm2", f"{name} on port {filed}", "--write")
    pm2("start", FILE)
    assert answer(filed) == "node"


def test_start_says_why_a_service_is_not_up(shop):
    (port,) = free_ports(1)
    save(shop, {"package.json": scripts(crash="exit 1", deaf="sleep 600")})
    assert 'a script "mail"' in shop.refused("pm2", "mail", "--start")
    with socket.create_server(("127.0.0.1", port)):
        assert "is in use" in shop.refused("pm2", f"api on {port}", "--start")
    assert "does not answer" in shop.refused("pm2", f"deaf on {port}", "--start", "--timeout", "0")
    assert "ended right after" in shop.refused("pm2", f"crash on {port}", "--start")
