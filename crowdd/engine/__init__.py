"""The engine: events and a time go in, outputs come out. Start at Project.advance."""
