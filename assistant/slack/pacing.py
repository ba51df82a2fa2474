"""Staying within Slack's rate limits, which all of a workspace's conversations share."""

from assistant.access.token_bucket import TokenBucket


def bucket_within(calls_a_minute: int, burst: int) -> TokenBucket:
    """Make a bucket that allows at most `calls_a_minute` in any minute, `burst` of them at once."""
    # A minute can use both a full bucket and all that is refilled during it.
    return TokenBucket(capacity=burst, refill_a_minute=calls_a_minute - burst)


def has_spare_call(bucket: TokenBucket) -> bool:
    """Return whether an optional call may be made now. Half of the burst is kept for necessary ones."""
    return not bucket.seconds_until((bucket.capacity + 1) / 2)
