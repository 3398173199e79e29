"""The key pairs and merchant ids with which a local program plays Alipay and WeChat Pay."""
import subprocess
from pathlib import Path

ALIPAY_APP_ID = "2021000000000001"
ALIPAY_SELLER_ID = "2088000000000001"
WECHAT_MCHID = "1900000001"
WECHAT_APPID = "wx0000000000000001"


def ensure_key_pair(directory: Path, name: str) -> tuple[Path, Path]:
    """Returns the private and public PEM files of an RSA key, generated on first use."""
    private_file, public_file = (directory / f"{name}-{part}.pem" for part in ("private", "public"))
    if not public_file.exists():
        directory.mkdir(mode=0o700, exist_ok=True)
        subprocess.run(["openssl", "genrsa", "-out", private_file, "2048"], check=True)
        subprocess.run(["openssl", "pkey", "-in", private_file, "-pubout", "-out", public_file],
                       check=True)
    return private_file, public_file
