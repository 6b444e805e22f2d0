"""Pictures of maps, and charts of tables. Only this package uses matplotlib."""
