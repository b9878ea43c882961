import json

from tests.support.http import LoopbackServer


class Webhook(LoopbackServer):
    def __init__(self):
        self.messages = []
        self.status = 200

    def answer(self, request):
        if self.status == 200:
            self.messages.append(json.loads(request.body)["text"])
        return self.status, f"about {request.path}".encode()
