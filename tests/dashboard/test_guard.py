"""Clients on other machines are mock requests. The live server is asked over loopback only."""

import http.client
import re
from types import SimpleNamespace

import pytest
from bokeh.server.tornado import BokehTornado
from tornado.httputil import HTTPHeaders, HTTPServerRequest, RequestStartLine

from dashboard.serving import Dashboard, serve
from kohlab_dashboard import guard

ROUTES = [
    "/",
    "/dashboard",
    "/dashboard/ws",
    "/dashboard/autoload.js",
    "/dashboard/metadata",
    "/dashboard/static/x.txt",
    "/static/js/bokeh.min.js",
    "/static/extensions/panel/panel.min.js",
    "/components/panel.theme.base/Design/_resources/x.css",
    "/favicon.ico",
]


def request(peer, headers=(), path="/dashboard"):
    # With --use-xheaders, Tornado has already replaced `remote_ip` by what the header claims.
    context = SimpleNamespace(address=(peer, 40000), remote_ip="127.0.0.1", protocol="http")
    return HTTPServerRequest(
        start_line=RequestStartLine("GET", path, "HTTP/1.1"),
        headers=HTTPHeaders({"Host": "localhost:5006", **dict(headers)}),
        connection=SimpleNamespace(context=context),
    )


def get(server, path, headers=()):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("GET", path, headers=dict(headers))
    response = connection.getresponse()
    body = response.read().decode(errors="replace")
    connection.close()
    return response.status, body


@pytest.mark.parametrize("peer", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
@pytest.mark.parametrize("host", ["localhost:5006", "LOCALHOST", "127.0.0.1:80", "[::1]:5006"])
def test_this_machine_is_let_in(peer, host):
    assert guard.is_from_this_machine(request(peer, {"Host": host}))


@pytest.mark.parametrize("peer", ["192.0.2.7", "2001:db8::7", "::ffff:192.0.2.7"])
@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-For": "127.0.0.1"}, {"X-Real-Ip": "::1"}])
def test_another_machine_is_refused_on_every_route_whatever_it_claims(peer, headers):
    guard.install()
    server = BokehTornado({"/dashboard": lambda document: None})
    for path in ROUTES:
        assert server.find_handler(request(peer, headers, path)).handler_class is guard._Refusal
    assert server.find_handler(request("127.0.0.1")).handler_class is not guard._Refusal


@pytest.mark.parametrize(
    "headers",
    [{"Host": "localhost.example"}, {"X-Forwarded-For": "192.0.2.7"}, {"Forwarded": "for=x"}],
)
def test_the_served_app_refuses_foreign_names_and_proxies_and_says_how_to_share(server, headers):
    for path in ROUTES:
        status, body = get(server, path, headers)
        assert status == 403 and "ssh -L" in body and "kohlab serve --address" in body
    assert get(server, "/static/js/bokeh.min.js")[0] == 200


def test_with_a_password_strangers_get_the_login_and_nothing_else(tmp_path):
    stranger = {"Host": "lab.example:5006"}
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    with serve(tmp_path, "--basic-auth", "word", "--cookie-secret", "only-a-test") as server:
        assert get(server, "/dashboard", stranger)[0] == 302
        assert get(server, "/login", stranger)[0] == 200
        key = {"Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
        assert get(server, "/dashboard/ws", stranger | upgrade | key)[0] == 403


def test_the_module_serves_from_any_folder_behind_the_guard(tmp_path):
    with serve(tmp_path, "--no-browser", module=["kohlab_dashboard"], cwd=tmp_path) as server:
        status, body = get(server, "/")
        assert status == 200 and "<title>kohlab</title>" in body
        assert get(server, "/", {"Host": "lab.example"})[0] == 403
    assert "Traceback" not in server.log.read_text()


def test_a_name_that_points_here_gets_no_socket_though_its_origin_is_its_host(server):
    host = f"rebound.example:{server.port}"
    headers = {"Host": host, "Origin": f"http://{host}", "Upgrade": "websocket"}
    headers |= {
        "Connection": "Upgrade",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    status, body = get(server, "/dashboard/ws", headers)
    assert status == 403 and "is private" in body


def test_under_a_prefix_it_makes_a_password(browser, tmp_path):
    prefix = "/user/me/proxy"
    with serve(tmp_path, "--no-browser", "--prefix", prefix, module=["kohlab_dashboard"]) as server:
        assert get(server, f"{prefix}/")[0] == 302
        password = re.search(r"password (\S{20,})", server.log.read_text())[1]
        page = browser.new_page()
        assert Dashboard(page, f"http://localhost:{server.port}{prefix}/", password).faults == []
        page.close()
