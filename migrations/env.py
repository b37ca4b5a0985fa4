"""Alembic's entry point. `longmix_service.store.migrate` passes in a connection that already holds the lock."""

from alembic import context

from longmix_service.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
