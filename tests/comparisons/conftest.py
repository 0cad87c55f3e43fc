import pytest
from support.quiz import Quiz


@pytest.fixture
def quiz(model_server, project):
    return Quiz(model_server, project)
