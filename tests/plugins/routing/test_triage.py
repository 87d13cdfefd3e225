"""The examples are model-written and model-labelled."""

import pytest

from dormio_routing import triage

ACTION = """
Cancel my order.|Could you please send the invoice to Ana?|I'd like to book a table for two.|Yes, go ahead.
It broke again. Restart the server|Cancel it and tell me when it is done.|Remind me to call mum|OK, delete it
Cancela mi pedido.|¿Puedes enviar la factura?|Quiero reservar una mesa.|Envíame el informe, por favor
Storniere meine Bestellung.|Kannst du die Rechnung senden?|Ich möchte einen Tisch reservieren.|Bitte lösch das
Annule ma commande.|Pouvez-vous envoyer la facture ?|Je voudrais réserver une table.|Supprimez-le
Cancele meu pedido.|Você pode enviar a fatura?|Quero reservar uma mesa.|Por favor, apague isso
请取消我的订单。|帮我订一张机票|可以帮我发送发票吗？|删除这个文件
注文をキャンセルしてください。|請求書を送って|ホテルを予約したいです。|会議を変更してもらえますか？
"""
KNOWLEDGE = """
What is the refund policy?|How do I cancel my order?|Can you tell me how to delete a file?|Did you send it?
where does she live|Order 66 is late, right?|Remind me what I ordered|Explain the cancellation fee
¿Cuál es la política de reembolso?|¿Cómo puedo cancelar mi pedido?|Explícame las tarifas
Was kostet der Versand?|Wie kann ich meine Bestellung stornieren?|Erkläre mir die Gebühren
Quelle est la politique de retour ?|Comment annuler ma commande ?|Explique-moi les frais
Qual é a política de reembolso?|Como cancelo meu pedido?|Onde ela mora
退款政策是什么？|怎么取消订单|请问运费多少|订单到了吗
返金ポリシーは何ですか？|どうやってキャンセルしますか|料金について教えてください|注文は届きましたか
"""
AMBIGUOUS = """
Hello|The invoice.|My order was cancelled|Yes|🙂|...|Hola|La factura|Meine Bestellung|Bonjour|Obrigado|你好|こんにちは
订单号12345|予約番号は123です
"""


@pytest.mark.parametrize(
    ("intent", "examples"),
    [("action", ACTION), ("knowledge", KNOWLEDGE), ("ambiguous", AMBIGUOUS)],
    ids=["action", "knowledge", "ambiguous"],
)
def test_messages_are_classified_in_seven_languages(intent, examples):
    texts = examples.strip().replace("\n", "|").split("|")
    assert {text: triage(text) for text in texts if triage(text) != intent} == {}


def test_a_request_after_a_long_paste_is_found():
    assert triage("lorem ipsum. " * 50_000 + "Please archive this.") == "action"
