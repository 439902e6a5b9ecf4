"""What the routes of one worker share."""

from incentiva.campaigns.serving.checkout import Checkout
from incentiva.io.files import FilePath
from incentiva.service import limits
from incentiva.service.back_office import BackOffice
from incentiva.service.keyring import Keyring
from incentiva.service.metrics import Metrics
from incentiva.service.reader import Reader
from incentiva.service.writer import Writer


class Service:
    """The database must be of the current format: opening a `Campaign` sees to that."""

    def __init__(self, db: FilePath | None) -> None:
        checkout = Checkout(db, limits.LOCK_SECONDS)
        #: What `Campaign` takes. It may hold a password, so it is never shown.
        self.db = db
        #: As they were at the start. Options and features never change, but a cap or the rule for ids may.
        self.settings = checkout.settings
        self.metrics = Metrics()
        self.writer = Writer(checkout, self.metrics.groups.observe)
        self.reader = Reader(db, self.settings)
        self.tokens = Keyring(self.reader, salt=f"incentiva {self.settings.seed}")
        self.back_office = BackOffice()

    def close(self) -> None:
        self.writer.close()
        self.reader.close()
        self.back_office.close()
