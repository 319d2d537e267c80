from hilbench.measure.progress import Observer


class Meddler(Observer):
    """Acts once, when the case is half done."""

    def __init__(self, action):
        self.action = action

    def progress(self, address, case, activity, share_done):
        if share_done >= 0.5 and self.action:
            action, self.action = self.action, None
            action()
