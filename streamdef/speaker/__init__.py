"""Speaker verification: act only on the enrolled voice."""
