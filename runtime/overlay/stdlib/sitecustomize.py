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
)

if not os.environ.get("SSL_CERT_FILE"):
    os.environ["SSL_CERT_FILE"] = next(
        filter(os.path.isfile, BUNDLES), f"{sys.base_prefix}/ssl/cacert.pem"
    )
