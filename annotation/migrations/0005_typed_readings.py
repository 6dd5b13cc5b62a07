from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0004_fill_leavers_and_instructions")]
    operations = [
        migrations.RemoveField("round", "categories"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField("round", "study"),
                migrations.RemoveField("round", "provenance"),
                migrations.AddField("round", "study_json", models.JSONField(db_column="study")),
                migrations.AddField("round", "provenance_json", models.JSONField(db_column="provenance", default=dict)),
            ]
        ),
    ]
