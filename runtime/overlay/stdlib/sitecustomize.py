"""Point OpenSSL at certificates: the path compiled into it is that of the machine that built it.

This sits in the standard library so that it also serves every venv made from the runtime.
"""

import os
import sys

BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Arch, NixOS
    "/etc/pki/tls/certs/ca-bundle.crt",  # Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS
    f"{sys.base_prefix}/ssl/cacert.pem",  # the runtime's own, for a host that has none
)

if not os.environ.get("SSL_CERT_FILE") and (bundle := next(filter(os.path.isfile, BUNDLES), None)):
    os.environ["SSL_CERT_FILE"] = bundle
