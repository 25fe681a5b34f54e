"""The Messages API as data: requests, models, ids, errors and the event stream. No I/O, no state."""
