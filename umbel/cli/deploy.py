from typing import Annotated, Any

import typer

from umbel import deploy
from umbel.cli.options import new_app, with_options
from umbel.deploy.coordinator import Coordinator, DeploymentOptions
from umbel.deploy.running import RunOptions

app = new_app()

Folder = Annotated[
    str | None,
    typer.Option(help="The deployment's or the coordinator's folder. By default, here or ./deployment."),
]
SITE = "A name or, for a site that made its own keys, its .pub file."


@app.command()
@with_options(DeploymentOptions)
def init(
    host: Annotated[str, typer.Argument(help=DeploymentOptions.model_fields["host"].description)],
    sites: Annotated[list[str], typer.Argument(help=SITE)],
    out: Annotated[str, typer.Option(help="A new folder for the deployment.")] = "deployment",
    **options: Any,
) -> None:
    """Write a folder for the coordinator and one for each site."""
    coordinator = deploy.init(
        host, [site for given in sites for site in given.split(",") if site], out, **options
    )
    typer.echo(f"Wrote {coordinator.folder}. Its compose.yaml says how to start it.")
    typer.echo("Send each site its own folder by a private channel, and then delete your copy:")
    for member in coordinator.members:
        typer.echo(f"  {coordinator.site_folder(member.name)}")
    _show_masks(coordinator)


@app.command()
def key(
    site: Annotated[str, typer.Argument(help="The site's name.")],
    out: Annotated[str, typer.Option(help="The folder for the keys.")] = "keys",
) -> None:
    """At a site: make its own keys, so that only their public halves travel."""
    typer.echo(f"Send {deploy.key(site, out)} to the coordinator. The two .key files beside it stay here.")


@app.command()
def join(
    coordinator: Annotated[str, typer.Argument(help="The coordinator's HOST:PORT.")],
    folder: Annotated[str, typer.Option(help="The site's folder.")] = ".",
) -> None:
    """At a site: answer the coordinator's requests until stopped. The site's compose file runs this."""
    deploy.join(coordinator, folder)


@app.command()
def upgrade(
    folder: Annotated[str | None, typer.Option(help="A site's or the coordinator's folder.")] = None,
) -> None:
    """Give a party's folder this version of umbel. Its keys, settings and records stay."""
    for upgraded in deploy.upgrade(folder):
        typer.echo(f"Upgraded {upgraded}. There, run: docker compose up --build --detach --wait")


@app.command()
def add(site: Annotated[str, typer.Argument(help=SITE)], folder: Folder = None) -> None:
    """Admit another site."""
    typer.echo(
        f"Send {deploy.add(site, folder)} to the site by a private channel, and then delete your copy."
    )


@app.command()
def revoke(site: Annotated[str, typer.Argument(help="The site's name.")], folder: Folder = None) -> None:
    """Shut a site out for good."""
    deploy.revoke(site, folder)
    typer.echo(f"Revoked {site}.")


@app.command()
def status(folder: Folder = None) -> None:
    """Say which sites are online."""
    for site, state in deploy.status(folder).items():
        typer.echo(f"{site}: {state}")
    _show_masks(Coordinator.find(folder))


@app.command()
def sync(folder: Folder = None) -> None:
    """Tell the running coordinator who its members are. The other commands do this themselves."""
    typer.echo(f"Admitted: {', '.join(deploy.sync(folder)) or 'nobody'}.")


@app.command()
@with_options(RunOptions)
def run(
    folder: Folder = None,
    out: Annotated[
        str | None, typer.Option(help="Also copy the model and the result to this folder.")
    ] = None,
    **options: Any,
) -> None:
    """Run one exchange. The model stays here, and predictions stay at the sites."""
    result = deploy.run(folder, out, **options)
    typer.echo(f"Took part: {', '.join(result['took_part'])}")
    for site, reason in result["left_out"].items():
        typer.echo(f"Left out: {site}, as {reason}")
    if result["accuracy_at_sites"] is not None:
        typer.echo(f"Accuracy at sites: {result['accuracy_at_sites']:.1%} of {result['tested']:,} test nodes")
    typer.echo(f"Wrote {result['out']}")


def _show_masks(coordinator: Coordinator) -> None:
    if coordinator.masked:
        typer.echo(
            f"Uploads are masked. Every site's roster.pub must have the SHA-256 {coordinator.roster_digest}"
        )
    else:
        typer.echo("Uploads are not masked: the coordinator sees each site's prototypes and counts.")
