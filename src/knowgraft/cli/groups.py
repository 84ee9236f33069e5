"""The command and its groups, to which the other modules add subcommands."""

import typer

import knowgraft

app = typer.Typer(help=knowgraft.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
probe = typer.Typer(help="Measure what models know.", no_args_is_help=True)
teach = typer.Typer(help="Teach a model what it lacks.", no_args_is_help=True)
generate = typer.Typer(help="Make probes from a graph.", no_args_is_help=True)
embed = typer.Typer(help="Make vectors.", no_args_is_help=True)
app.add_typer(embed, name="embed")
memory = typer.Typer(help="Give a causal model texts and facts that can be edited.", no_args_is_help=True)
app.add_typer(memory, name="memory")
app.add_typer(probe, name="probe")
app.add_typer(teach, name="teach")
app.add_typer(generate, name="generate")
