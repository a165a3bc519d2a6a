"""A server that demands a client certificate. `start-dev` has no TLS, so a proxy before it does."""

import asyncio
import ssl
import threading
from contextlib import suppress


def certificate(world, name):
    crt, key = world.root / f"{name}.crt", world.root / f"{name}.key"
    extensions = ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=critical,CA:FALSE"]
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-config", "/dev/null", *extensions]
    world.run("openssl", "req", *options, "-keyout", key, "-out", crt)
    return str(crt), str(key)


def proxy(port, context):
    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def test_home_and_host_show_a_client_certificate(world, fleet):
    server, client = certificate(world, "temporal"), certificate(world, "client")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(*server)
    context.set_alpn_protocols(["h2"])
    env = {
        "TEMPORAL_ADDRESS": proxy(fleet.temporal.port, context),
        "TEMPORAL_TLS_SERVER_NAME": "temporal",
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": server[0],
    }
    assert "Temporal" in world.refused("host", "list", env=env)

    env |= {"TEMPORAL_TLS_CLIENT_CERT_PATH": client[0], "TEMPORAL_TLS_CLIENT_KEY_PATH": client[1]}
    host = fleet.add("a")
    world.env |= env
    host.env |= env
    host.join()
    fleet.launch({"w": "true"})
    world.await_worker("w", state="completed", host="a")
