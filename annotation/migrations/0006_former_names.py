from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0005_typed_readings")]
    operations = [migrations.AddField("annotator", "former_names", models.JSONField(default=list))]
