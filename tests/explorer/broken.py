class Broken(Exception):
    """A promise was not kept. `kind` is the same however the steps are shortened, and `detail` need not be."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.detail = kind, detail
