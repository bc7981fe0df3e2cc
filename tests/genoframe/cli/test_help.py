import pytest
import typer

from genoframe import cli
from genoframe.cli.help import USUAL

COMMANDS = [command.__name__ for command in cli.COMMANDS]


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    return lambda line: (cli.run(line.split()), *capsys.readouterr())


def options_of(command):
    parameters = typer.main.get_command(cli.build_app([command])).commands[command].params
    return [parameter for parameter in parameters if parameter.param_type_name == "option"]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_is_short(run, command):
    lines = run(f"{command} --help")[1].splitlines()
    assert len(lines) <= 80
    assert max(map(len, lines)) <= 80
    assert not [line for line in lines if "<bool>" in line]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_full_help_has_every_option(run, command):
    words = run(f"{command} --help-all")[1].replace(",", " ").split()
    assert [flag for option in options_of(command) for flag in option.opts if flag not in words] == []


def test_the_usual_options_exist():
    known = {(option.rich_help_panel, option.name) for option in options_of("train")}
    assert {(panel, name) for panel, names in USUAL.items() for name in names} <= known


def test_a_named_recipe_brings_its_options_into_the_short_help(run):
    plain = run("train --help")[1]
    assert "--max-genes" in plain
    assert "--trees" not in plain
    assert "--help-all" in plain
    assert "--trees" in run("train --recipe forest --help")[1]


def test_the_bare_program_lists_its_commands(run):
    _, out, err = run("")
    assert all(command in out + err for command in COMMANDS)


def test_a_limit_on_snps_has_an_option_in_those_words():
    (option,) = [option for option in options_of("train") if option.name == "max_genes"]
    assert option.opts == ["--max-genes", "--max-snps"]
