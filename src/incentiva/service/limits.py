"""The service's limits. docs/service.md and the specification state them."""

BODY_BYTES = 256 * 1024
#: For the dashboard, which takes files.
UPLOAD_BYTES = 64 * 1024 * 1024
#: How long a body may take to arrive.
BODY_SECONDS = 10
LIST_LENGTH = 100
KEY_LENGTH = 200
TEXT_LENGTH = 1_000
#: Offers and outcomes in one transaction, and waiting for one. A full queue is a fraction of a second's work.
GROUP, QUEUE = 500, 2_000
#: A checkout does better to go on without an offer than to wait longer for another writer.
LOCK_SECONDS = 3
#: Light reads that may wait, and heavy ones.
READS, BACK_OFFICE_JOBS = 200, 16
#: How long the requests in flight get to finish.
SHUTDOWN_SECONDS = 20
RETRY_SECONDS = 1
