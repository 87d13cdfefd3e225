import pytest

from dormio import Agent
from dormio.testing import ScriptedModel, calls

QUESTION = {"question": "Which size?", "options": ["S", "M"]}


async def test_it_is_not_offered_until_it_is_enabled(parts):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        await agent.run("Hi", scope="user:ana")
    assert "ask_user" not in model.offered[0]


@pytest.mark.parametrize(("answer", "told"), [("provide_result", "M"), ("approve", "Error: the user gave no answer.")])
async def test_the_question_pauses_the_turn_and_the_model_gets_the_answer(parts, answer, told):
    model = ScriptedModel(calls(("ask_user", QUESTION)), "Noted.")
    async with Agent(model, **parts, config={"enable": ["ask_user"]}) as agent:
        [pause] = (await agent.run("A shirt, please", scope="user:ana")).pauses
        assert (pause.tool, pause.args) == ("ask_user", QUESTION)
        assert (await agent.resume(pause.token, answer, result="M", scope="user:ana")).text == "Noted."
    assert model.requests[-1][-1].text == told
