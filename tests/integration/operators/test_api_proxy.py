import ssl

from harness.host.certificates import Authority
from harness.operators import api_proxy
from tests.support.fake_api import FakeApi


def test_an_operator_behind_the_proxy_still_trusts_the_api_server(tmp_path):
    objects = [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {}, "spec": {"template": {"spec": {}}}}]
    with FakeApi(lambda _: (200, {"data": {"ca.crt": Authority("cluster").certificate}})) as server:
        api_proxy.route(server.kube(tmp_path), objects, "operator")

    trusted = ssl.create_default_context(cadata=objects[-1]["data"]["ca.crt"]).get_ca_certs()
    assert {each["subject"][0][0][1] for each in trusted} == {"cluster", "api-proxy"}
