"""The download, against a server on the loopback address."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

import textfx as tfx


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.n_requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content[: server.cut])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(url=f"http://127.0.0.1:{server.server_port}/file", n_requests=0, status=200, cut=None)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_cut_off_download_leaves_nothing_and_a_whole_one_is_kept(server, data_folder, tmp_path):
    server.content, server.cut = (data_folder / "original/CEBaB-v1.1.zip").read_bytes(), 100_000
    with pytest.raises(OSError, match="could not be fetched"):
        tfx.datasets.fetch_restaurant_reviews(tmp_path, url=server.url)
    assert not list(tmp_path.iterdir())
    server.cut = None
    first, second = (tfx.datasets.fetch_restaurant_reviews(tmp_path, url=server.url) for _ in range(2))
    assert server.n_requests == 2 and first.equals(second) and "CC BY 4.0" in first.attrs["credit"]
    columns = ["text", "rating", "food", "is_original"]
    known = pd.read_csv(data_folder / "cebab.csv.gz")[columns].drop_duplicates()
    assert len(known.merge(first[columns].drop_duplicates())) == len(known)


@pytest.mark.parametrize(("status", "reason"), [(200, "not the expected file"), (404, "HTTPError")])
def test_another_file_is_refused(server, tmp_path, status, reason):
    server.content, server.status = b"<html>Sign in to this network</html>", status
    with pytest.raises(OSError, match=reason):
        tfx.datasets.fetch_restaurant_reviews(tmp_path, url=server.url)
    assert not list(tmp_path.iterdir())


def test_offline_the_message_says_where_to_put_the_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTFX_CACHE", str(tmp_path))
    server.shutdown()
    server.server_close()
    with pytest.raises(OSError, match="ConnectionError") as caught:
        tfx.datasets.fetch_restaurant_reviews(url=server.url)
    assert f"put it at {tmp_path / 'CEBaB-v1.1.zip'}" in str(caught.value)
