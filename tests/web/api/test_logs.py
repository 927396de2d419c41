from tests.support.dashboard import record

PRINTED = "".join(f"\x1b[1mline\x1b[0m {n:04}\r\n" for n in range(1, 1001)).encode()


def test_a_log_is_searched_addressed_and_downloaded(project, serve):
    project.define("")
    record(project.store, "a", "02:00", printed=PRINTED, cap=7600)
    api, cuts = serve(project), [{"start": 1900, "bytes": 11_500}]
    assert api.get("/runs/1/log")["cuts"] == cuts

    found = api.get("/runs/1/search", q="LINE 000", limit=2)
    assert (found["total"], found["cuts"], found["next_offset"]) == (9, cuts, 38)
    assert found["lines"][1] == {"at": 19, "line": 2, "text": "line 0002", "is_match": True}
    rest = api.get("/runs/1/search", q="LINE 000", offset=38, context=1)
    assert [line["line"] for line in rest["lines"] if line["is_match"]] == [*range(3, 10)]
    assert (len(rest["lines"]), rest["next_offset"]) == (9, None)
    assert api.get("/runs/1/search", q="LINE", case="true")["total"] == 0
    api.get("/runs/1/search", 400)

    last = {"at": 18_981, "line": None, "text": "line 1000", "is_match": True}
    assert api.get("/runs/1/line", at=18_990)["lines"] == [last]
    assert api.get("/runs/1/line", line=2)["lines"] == found["lines"][1:]
    assert "dropped" in api.get("/runs/1/line", 404, at=1900)["error"]
    api.get("/runs/1/line", 400)

    download = api.request("GET", "/api/runs/1/download", "viewer", 200).data
    cut = "\n[… 11,500 bytes left out …]\n".encode()
    assert download == PRINTED[:1900] + cut + PRINTED[13_400:]
