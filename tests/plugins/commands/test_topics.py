from tests.plugins.commands.running import dormio


def test_a_topic_is_previewed_and_only_the_confirmed_ids_go():
    for text in ("Divorce hearing is in May", "Pays a divorce lawyer", "Sister's divorce was hard"):
        dormio("remember", text)
    preview = dormio("forget", "--about", "my divorce")
    assert "Nothing was forgotten" in preview.out
    assert preview.out.index("hearing") < preview.out.index("May be about it") < preview.out.index("Sister")
    hearing, _ = dormio("forget", "--about", "my divorce", "--json").json["sure"]
    assert dormio("forget", "--about", "my divorce", hearing["id"], "--json").json == {"forgotten": [hearing["id"]]}
    assert {record["text"][:4] for record in dormio("list", "--json").json} == {"Pays", "Sist"}
    assert "Nothing is stored" in dormio("forget", "--about", "quokkas").out
    assert "a few words" in dormio("forget", "--about", "that thing").err
